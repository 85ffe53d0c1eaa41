"""A scene: personas talking with each other, and a director who may step in."""
