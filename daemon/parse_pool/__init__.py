"""Parsing documents outside the daemon's own process: in child processes, or on remote workers.

`dispatch.open_parsing` chooses between them, and a `Dispatcher` feeds them.
"""
