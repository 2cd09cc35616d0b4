"""Which Python class a `class` key means."""

from pipelines.errors import DefinitionError, suggest
from pipelines.loading.user_modules import UserModules
from pipelines.plugins.address_matcher import AddressMatcher
from pipelines.plugins.output import CsvEncoder, FileAppender, ListAppender
from pipelines.plugins.types import TypeConverter
from pipelines.runtime.component import Component
from pipelines.scoopi.date_converters import DateFormater, DateRoller
from pipelines.scoopi.locator_creator import LocatorCreator
from pipelines.scoopi.parsers import CssParser, XPathParser
from pipelines.steps.column_parser import ColumnParser
from pipelines.steps.dom_loader import DomLoader
from pipelines.steps.downloads import Downloader, DownloadParser, InboxAppender
from pipelines.steps.page_loader import PageLoader
from pipelines.steps.pager import Pager
from pipelines.steps.row_steps import DataAppender, DataConverter, DataFilter, Scripter
from pipelines.steps.seeders import LocatorSeeder, SqlLoader, SqlSeeder

_SCOOPI_PACKAGE = "org.codetab.scoopi."
_SCOOPI: dict[str, type[Component]] = {
    "step.extract.LocatorSeeder": LocatorSeeder,
    "step.extract.PageLoader": PageLoader,
    "step.extract.DomLoader": DomLoader,
    "step.parse.jsoup.Parser": CssParser,
    "step.parse.htmlunit.Parser": XPathParser,
    "step.process.DataFilter": DataFilter,
    "step.process.DataConverter": DataConverter,
    "step.process.LocatorCreator": LocatorCreator,
    "step.script.Scripter": Scripter,
    "step.load.DataAppender": DataAppender,
    "plugin.appender.FileAppender": FileAppender,
    "plugin.appender.ListAppender": ListAppender,
    "plugin.encoder.CsvEncoder": CsvEncoder,
    "plugin.converter.DateRoller": DateRoller,
    "plugin.converter.DateFormater": DateFormater,
}
_OURS: list[type[Component]] = [
    *(SqlSeeder, SqlLoader, InboxAppender, AddressMatcher),
    *(ColumnParser, Pager, Downloader, DownloadParser, TypeConverter),
]
BUILT_IN: dict[str, type[Component]] = {
    **{_SCOOPI_PACKAGE + name: cls for name, cls in _SCOOPI.items()},
    **{cls.__name__: cls for cls in [*_SCOOPI.values(), *_OURS]},
}

_NO_JAVASCRIPT = (
    "runs JavaScript, which spejl does not; use DomLoader's `waitFor`, `scroll` and `click` to "
    "work a page, DateRoller or DateFormater for dates, or write the step in Python and name it "
    "by its dotted path"
)
_REFUSED = {
    "BasicScript": _NO_JAVASCRIPT,
    "DomScript": _NO_JAVASCRIPT,
    "QueryAnalyzer": "is interactive; try selectors with `spejl pipeline run --dry-run`",
    "DBAppender": "is not needed: every job's rows are stored in its `table`",
}


def find_class(name: str, user_modules: UserModules) -> type[Component]:
    """Raises ValueError unless the name means a step or a plugin."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    module_name, _, class_name = name.rpartition(".")
    is_dotted_path = module_name and all(part.isidentifier() for part in name.split("."))
    if name.startswith(_SCOOPI_PACKAGE) or not is_dotted_path:
        if class_name in _REFUSED:
            raise ValueError(f"{class_name} {_REFUSED[class_name]}")
        raise ValueError(f"unknown class `{name}`{suggest(name, BUILT_IN)}")

    try:
        module = user_modules.find(module_name)
    except DefinitionError:
        raise
    except (Exception, SystemExit) as error:
        raise ValueError(f"cannot load the class `{name}`: {user_modules.explain(error)}") from None
    cls = getattr(module, class_name, None)
    if cls is None:
        raise ValueError(f"unknown class `{name}`{suggest(class_name, vars(module))}")
    if not (isinstance(cls, type) and issubclass(cls, Component)):
        raise ValueError(
            f"`{name}` must extend a class of pipelines.steps.base or pipelines.plugins.base"
        )
    return cls
