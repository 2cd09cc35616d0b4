"""The built-in plugins, one to a file."""
