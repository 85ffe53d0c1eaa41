"""A duet: two personas talking, with a director who may step in."""

from duologue.duet.session import DuetSession

__all__ = ["DuetSession"]
