"""The plugin that matches a scraped address against the register."""

from pipelines.definitions.schema import Text
from pipelines.errors import RunFailed
from pipelines.plugins.base import Converter, ConverterOptions
from pipelines.records import Row
from pipelines.runtime.context import Context


class AddressMatcherOptions(ConverterOptions):
    """`prefix` starts the names of the two values that are added."""

    prefix: Text = "address"


class AddressMatcher(Converter):
    """Looks up the value that `item` names, and adds `address_id` and `address_grade` to the row.

    The id is null for the grade `none`, and only a guess for `uncertain`.
    """

    options: AddressMatcherOptions

    def apply(self, row: Row, context: Context) -> None:
        if (match := context.run.host.match_address) is None:
            raise RunFailed("AddressMatcher needs the address register, and there is none")
        found = match(str(row.values[self.options.item] or ""))
        row.values[f"{self.options.prefix}_id"], row.values[f"{self.options.prefix}_grade"] = found
