"""Looks the value that `item` names up in the address register, and adds its id and grade.

The new values are `address_id` and `address_grade`, or begin with `prefix` instead. The id is null
for the grade `none`, and only a guess for `uncertain`.
"""

from pipelines.definitions.schema import Text
from pipelines.errors import RunFailed
from pipelines.plugins.base import Converter, ConverterOptions
from pipelines.records import Row
from pipelines.runtime.context import Context


class AddressMatcherOptions(ConverterOptions):
    prefix: Text = "address"


class AddressMatcher(Converter):
    options: AddressMatcherOptions

    def apply(self, row: Row, context: Context) -> None:
        if (match := context.run.host.match_address) is None:
            raise RunFailed("AddressMatcher needs the address register, and there is none")
        found = match(str(row.values[self.options.item] or ""))
        row.values[f"{self.options.prefix}_id"], row.values[f"{self.options.prefix}_grade"] = found
