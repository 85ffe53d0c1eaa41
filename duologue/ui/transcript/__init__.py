"""A conversation on a page."""
