"""An axis's `script`. Scoopi runs JavaScript there; spejl knows the getters that it offers."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pipelines.context import Context

_CALL = re.compile(r"""\s*(\w+\.\w+)\s*\(\s*(?:(["'])([^"']+)\2)?\s*\)\s*;?\s*""")
_CONFIG_GETTER = "configs.getConfig"
_DATE_GETTERS: dict[str, Callable[[Context], str]] = {
    "document.getFromDate": lambda c: c.run.date_time_text(c.loaded_page.fetched_at),
    "configs.getRunDateTime": lambda c: c.run.date_time_text(c.run.time),
    "configs.getRunDateTimeText": lambda c: c.run.date_time_text(c.run.time),
    "configs.getRunDate": lambda c: c.run.time.date().isoformat(),
    "configs.getRunDateText": lambda c: c.settings.dates().format(c.run.time),
}
_GETTERS: dict[str, Callable[[Context], str]] = {
    **_DATE_GETTERS,
    "document.getUrl": lambda c: c.shown_url,
    "document.getName": lambda c: c.locator.name,
    "document.getGroup": lambda c: c.locator.group,
}


@dataclass(frozen=True)
class Script:
    """One call of a getter. `key` is the argument of `configs.getConfig`."""

    getter: str
    key: str | None

    @classmethod
    def parse(cls, text: str) -> Script:
        call = _CALL.fullmatch(text)
        if not call or call[1] not in ([_CONFIG_GETTER] if call[3] else _GETTERS):
            raise ValueError(
                "spejl runs no JavaScript: a `script` is one getter, such as "
                "document.getFromDate(); for more, use a `selector`, DateRoller or DateFormater, "
                "or write a step in Python and name it by its dotted path"
            )
        return cls(call[1], call[3] and call[3].removeprefix("scoopi."))

    @property
    def is_date(self) -> bool:
        return self.getter in _DATE_GETTERS

    def evaluate(self, context: Context, substitute: Callable[[str], str]) -> str | None:
        if self.key is None:
            return _GETTERS[self.getter](context)
        return context.run.setting_text(substitute(self.key))
