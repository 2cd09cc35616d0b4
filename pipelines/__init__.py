"""Step definitions in, rows out. No database."""
