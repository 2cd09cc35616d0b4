"""What only jobs in Scoopi's form use: dataDefs, the parsers that run them, and date converters.

`data_def` reads a dataDef, and `parsers` makes its rows, one `series` for each item.
"""
