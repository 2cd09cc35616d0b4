"""The kinds of file that hold documents."""
