"""A person's decisions about bills: making them, and making them again after a restore."""
