"""Turns a job's YAML into a checked Job. Every problem is reported with its file and line.

`load.load_job` is the entry point. `short_form` rewrites a short job as a long one, `task_groups`
and `chains` read its tasks and steps, and `classes` finds the class that each step names.
"""
