"""Reading each kind of file that holds bills.

`detect.read_documents` reads a single file, and `containers.unpack` opens a mail or a zip.
"""
