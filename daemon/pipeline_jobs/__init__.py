"""Pipelines in the daemon: finding the jobs, running them, and storing their rows.

`folder` finds and loads the jobs, and `planner` schedules them. `isolation` gives a job a child
process if it needs one. `runner` runs it, and `tables` logs its rows and its outcome.
`past_runs` stores its pages, and reads them again.
"""
