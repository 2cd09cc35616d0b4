"""From a page and a dataDef to rows."""
