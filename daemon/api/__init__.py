"""DAWA's API over HTTP, as `spejl serve` runs it.

`processes` starts the workers, `app` finds a request's route in `routes`, and `serving` runs it.
`routing` and `parameters` are what routes are declared with, and `wire` writes their replies.
"""
