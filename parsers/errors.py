"""Why a document gave no bill. Causes are logged for good, so they never quote a document."""


class ParseFailure(Exception):
    """A document cannot be read. The message is one line, written for the user."""


class Incomplete(ParseFailure):
    """The bytes may only be the start of a file that is still being written."""


class NoBill(Exception):
    """The document is readable, but asks for no money. The message says what it is."""
