"""Finding the one address that a text means. `matcher.Matcher` is the entry point."""
