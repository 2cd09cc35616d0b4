"""Makes rows of a page with a dataDef whose selectors are XPath 1.0."""

from pipelines.extract.xpath_queries import XPathQueries
from pipelines.steps.data_def_parser import DataDefParser


class XPathParser(DataDefParser):
    language = XPathQueries
