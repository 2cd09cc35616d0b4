"""A document in, bills out. No database, no folder."""
