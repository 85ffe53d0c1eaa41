"""A scenario: the set-up of a duet."""

from duologue.persona import Frozen, Name


class Scenario(Frozen):
    title: Name
