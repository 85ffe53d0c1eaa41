"""Files that hold a conversation."""
