"""Cleaning a list of addresses in a CSV file or a workbook, as `spejl match --csv` does."""
