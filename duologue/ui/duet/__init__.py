"""The Duet page."""
