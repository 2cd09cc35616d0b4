"""Proposes a job for a page, and a new selector for a job that has broken.

`documents` finds each `listing` on a page: a way to see it as rows. Those in HTML are
`elements`, found in the `outline` of its `tree`, with selectors from `css`. `choice` picks the
listing and the fields that fit the user's `examples`. `column_types` and `paging` add the rest, and
`draft` writes the YAML. For a run's error, `advice` names the broken selector, and `mending` looks
for a new one with the last good rows as its examples.
"""
