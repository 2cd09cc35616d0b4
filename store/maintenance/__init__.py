"""Work on the whole file: rebuild, verify, as-of and backup."""
