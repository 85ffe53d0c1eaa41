"""The conversations in the sidebar of every page."""
