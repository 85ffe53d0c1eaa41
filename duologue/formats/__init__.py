"""File formats, one to a module: bytes in, personas and conversations out, and back again."""
