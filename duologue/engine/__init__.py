"""A conversation at work: one session loop, its events, a turn, and a call to a model."""
