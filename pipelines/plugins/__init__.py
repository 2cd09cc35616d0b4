"""The built-in plugins. `loading/classes.py` gives them their names."""
