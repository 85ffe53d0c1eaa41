"""The values that every other layer passes around. Nothing here reads, writes or calls a model."""
