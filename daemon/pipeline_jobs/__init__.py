"""Pipelines in the daemon: finding the jobs, running them, and storing their rows."""
