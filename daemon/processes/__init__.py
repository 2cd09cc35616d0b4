"""Running Python modules in child processes, which can be killed when they hang."""
