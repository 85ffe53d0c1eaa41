"""Files that hold a persona."""
