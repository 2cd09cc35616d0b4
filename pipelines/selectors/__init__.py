"""Finds values in HTML, XML, JSON and CSV.

`base` has the two interfaces. Named columns use a `Matches`, from `markup_matches`, `json_matches`
or `grid_matches`. A dataDef uses a `Queries`, from `css` or `xpath`. `html` and `xml` make the
trees, and `text` reads an element's text.
"""
