"""What a message means to the scene that it is in."""

from typing import Literal

from duologue.domain.base import Frozen

Ending = Literal["turns", "outcome", "budget", "stuck", "stopped", "failed"]


class Cue(Frozen):
    """What a scene reads back from a message, so that it never has to read the words."""

    curveball: int | None = None  # Its place among the scenario's.
    ending: Ending | None = None
    why: str = ""  # The reason for an early ending, for the note that will end the scene.
    # The rest hold speakers' ids.
    enters: tuple[str, ...] = ()
    leaves: tuple[str, ...] = ()
    mutes: tuple[str, ...] = ()  # They stay and listen, but take no turns.
    unmutes: tuple[str, ...] = ()
    calls: str | None = None  # Who speaks next, whatever the order.
    passes: str | None = None  # The user's seat, which let its turn go by.
