"""A duet: two personas talking, with a director who may step in."""

from duologue.scenes.session import DuetSession

__all__ = ["DuetSession"]
