"""Duet: two personas talking, from Python."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from duologue.api.reply import Reply, raise_failure
from duologue.domain import audience
from duologue.domain.message import SpeakerId
from duologue.domain.scenario import Role, Scenario
from duologue.formats.chats import native
from duologue.library.scenarios import self_contained
from duologue.library.workspace import Workspace, saved_work
from duologue.scenes import casting
from duologue.scenes.session import SceneSession


class Duet:
    """A scene between two personas: `Duet("fonz", "yoda")`, or from a scenario: `Duet("debate")`.

    Each is a name or a file. `model` is for both sides, or is a pair. The other settings replace
    the scenario's own. Nothing is written to disk unless `save` is true.
    """

    def __init__(
        self,
        scenario_or_persona: str | Path,
        partner: str | Path | None = None,
        /,
        *,
        model: str | tuple[str, str] | None = None,
        opening: str | None = None,
        premise: str | None = None,
        turns: int | None = None,
        save: bool = False,
    ) -> None:
        saved = saved_work()
        library = saved.personas
        if partner is None:
            scenario = saved.scenarios.find(scenario_or_persona).value
        else:
            a, b = (library.find(who).value for who in (scenario_or_persona, partner))
            title = f"{a.name} and {b.name}"[:200]
            scenario = Scenario(title=title, a=Role(persona=a), b=Role(persona=b))
        scenario = casting.overridden(
            self_contained(library, scenario), model, opening=opening, premise=premise, turns=turns
        )
        self._session = SceneSession.new(
            Workspace.local() if save else Workspace.scratch(), scenario
        )

    @property
    def id(self) -> str:
        return self._session.conversation.id

    @property
    def lines(self) -> list[Reply]:
        """All that has been said aloud, from the opening line on."""
        return [
            Reply.of(m) for m in audience.script(self._session.conversation) if m.kind == "speech"
        ]

    @property
    def ending(self) -> str:
        """Why the scene ended. Empty until it has."""
        end = self._session.progress.end
        return end.text if end else ""

    @property
    def summary(self) -> str:
        notes = [m for m in self._session.conversation.branch() if m.label == "summary"]
        return notes[-1].text if notes else ""

    def run(self, turns: int | None = None) -> list[Reply]:
        """Play to the end, or for some turns, and return those turns.

        A failure raises a DuologueError. Calling again takes the failed turn again.
        """
        return list(self.stream(turns))

    def stream(self, turns: int | None = None) -> Iterator[Reply]:
        """Like `run`, but yields each whole turn. The next waits until it is asked for."""
        session, left = self._session, math.inf if turns is None else turns
        while left > 0:
            before = session.progress.turn
            session.step()
            assert session.job
            session.job.result()
            if session.error or session.saver.error:
                raise_failure(session, session.conversation.branch()[-1])
            new = session.progress.turns[before:]
            if not new:
                return
            yield Reply.of(new[-1])
            left -= 1

    def say(self, who: SpeakerId, text: str) -> None:
        """Speak as side "a" or "b", or as the "narrator"."""
        self._session.say(who, text)

    def whisper(self, side: SpeakerId, text: str) -> None:
        """Give one side a note that the other never receives."""
        self._session.whisper(side, text)

    def curveball(self, text: str) -> None:
        self._session.curveball(text)

    def export(self) -> dict[str, Any]:
        """The conversation as the app downloads it."""
        return native.export(self._session.conversation.snapshot())
