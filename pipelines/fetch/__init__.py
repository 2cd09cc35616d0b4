"""From a locator to a page: local files, HTTP, and which may lead to which."""
