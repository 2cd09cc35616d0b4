"""Where the rows of a run end up: its files and its table."""
