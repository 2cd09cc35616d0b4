"""Running code in child processes, which can be killed when they hang.

Use `pool` for requests and replies, and `child` for a process that streams its results.
"""
