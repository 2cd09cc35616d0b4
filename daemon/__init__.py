"""The process: command line, configuration, schedule and sources, wired to the store."""
