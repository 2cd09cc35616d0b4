"""The private pages: the state, the spending, and the bills that need a person."""
