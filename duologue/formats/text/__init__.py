"""Containers of text: encodings, JSON, TOML, CSV and zip."""
