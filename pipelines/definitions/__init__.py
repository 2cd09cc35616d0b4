"""The parts of a job's YAML as typed data: settings, columns and request options.

`source.read_yaml` reads a file into sections that know their lines, and `schema.read` turns a
section into an `Options` class, or reports "file:line: cause".
"""
