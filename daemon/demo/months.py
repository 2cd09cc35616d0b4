"""Two years of made-up e-invoices, with a month missing, a burst pipe and a wrong total."""

import calendar
import io
import math
import zipfile
from collections.abc import Iterator
from datetime import date, timedelta
from importlib.resources import files
from typing import NamedTuple


class Utility(NamedTuple):
    name: str
    company: str
    account: str
    goods: str
    unit: str
    usual: float
    winter: float
    """How much more is used in January, and less in July."""
    price: float


POWER = Utility("Spejlby Strøm A/S", "99999911", "700457", "Strøm", "KWH", 5200, 0.2, 1.3)
HEAT = Utility("Skinkøbing Varme", "99999922", "31-2207", "Fjernvarme", "MWH", 9, 0.55, 560)
WATER = Utility("Spejlby Vand", "99999933", "88120", "Vand", "MTQ", 48, -0.1, 42)

_MISSING, _BURST, _WRONG = (HEAT, 2025, 5), (WATER, 2025, 9), (WATER, 2026, 3)
_SUBSCRIPTION = 60


def zipped() -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in _invoices():
            archive.writestr(zipfile.ZipInfo(name), text)
    return content.getvalue()


def _invoices() -> Iterator[tuple[str, str]]:
    template = files("daemon.demo").joinpath("invoice.xml").read_text("utf-8")
    for count in range(2024 * 12 + 3, 2026 * 12 + 3):
        year, month = count // 12, count % 12 + 1
        end = date(year, month, calendar.monthrange(year, month)[1])
        for utility in POWER, HEAT, WATER:
            which = utility, year, month
            if which == _MISSING:
                continue
            season = 1 + utility.winter * math.cos((month - 1) * math.pi / 6)
            usage = utility.usual * season * (1 + 0.06 * math.sin(count * 2.4))
            usage = round(usage * (3.1 if which == _BURST else 1), 1)
            charge = round(usage * utility.price, 2)
            tax = round((charge + _SUBSCRIPTION) / 4, 2)
            total = charge + _SUBSCRIPTION + tax + (90 if which == _WRONG else 0)
            number = f"{utility.goods[0]}-{end:%y%m}"
            dates = {"start": end.replace(day=1), "end": end, "issued": end + timedelta(days=4)}
            amounts = {"charge": charge, "subscription": _SUBSCRIPTION, "tax": tax, "total": total}
            text = template.format(utility=utility, number=number, usage=usage, **dates, **amounts)
            yield f"{number}.xml", text
