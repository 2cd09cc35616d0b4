"""The built-in parsers, and the helpers that they share for text in columns."""
