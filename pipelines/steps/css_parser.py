"""Makes rows of a page with a dataDef whose selectors are CSS, in jsoup's dialect."""

from pipelines.extract.css_queries import CssQueries
from pipelines.steps.data_def_parser import DataDefParser


class CssParser(DataDefParser):
    language = CssQueries
