"""The event log and the tables projected from it. The only code that writes SQL."""
