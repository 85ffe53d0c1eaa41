"""Hugging Face chat models run on this machine, with no key and no server."""
