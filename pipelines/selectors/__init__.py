"""HTML and XML as a tree, and CSS and XPath queries on it."""
