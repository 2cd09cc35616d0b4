"""The built-in steps, one to a file."""
