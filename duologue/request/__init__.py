"""Pure: what a speaker is sent, what fits in its window, and what it was sent before."""
