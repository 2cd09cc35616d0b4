"""The steps that a task is a chain of: seeders, loaders, parsers and row steps.

`base` has the classes to extend. A short job runs `seeders`, `page_loader` or `dom_loader`,
`column_parser`, `pager` and `row_steps`. `loading/classes.py` lists the names by which jobs know
them.
"""
