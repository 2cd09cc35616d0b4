"""The plugins that steps hold: converters, appenders and encoders.

`base` has the classes to extend. `types.ValueReader` gives a column's texts their type, with
`numbers` and `times`. `loading/classes.py` lists the names by which jobs know the plugins.
"""
