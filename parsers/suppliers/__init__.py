"""The built-in parsers. Each has the shape of a user's own: CODE, recognises and parse."""
