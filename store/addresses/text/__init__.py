"""How people spell the parts of an address. Search and match share it."""
