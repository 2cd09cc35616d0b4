"""The drop folder: from a file in the inbox to rows in `documents` and `bills`."""
