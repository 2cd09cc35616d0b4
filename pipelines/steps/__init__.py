"""The built-in steps. `loading/classes.py` gives them their names."""
