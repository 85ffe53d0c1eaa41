"""Files that hold a scenario or connections."""
