"""The user's own parsers: Python files and invoice2data templates."""
