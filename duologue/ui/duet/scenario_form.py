"""The fields of a scenario. Each shows the value that it is given, and reports a change at once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import streamlit as st

from duologue.domain.message import SpeakerId
from duologue.domain.scenario import MAX_TURNS, Curveball, Line, Scenario
from duologue.ui import state
from duologue.ui.widgets import labels, problems
from duologue.ui.widgets.fields import optional_number
from duologue.ui.widgets.text import plain


@dataclass(frozen=True)
class Form:
    scenario: Scenario
    names: Mapping[SpeakerId, str]
    change: Callable[..., None]  # Takes a side or None, and the fields that changed.
    key: str

    def opening(self) -> None:
        words, who, turns = st.columns([5, 2.2, 1.8])
        words.text_area(
            "Opening line",
            height="content",
            placeholder="Optional. The first words of the scene.",
            **self._bound("opening"),
        )
        voices, opener = self._voices(), self._bound("opener")
        at = list(voices).index(opener.pop("value") or self.scenario.opening_speaker)
        who.selectbox("Said by", voices, at, voices.__getitem__, **opener)
        turns.number_input(
            "Turns", 1, MAX_TURNS, help="Lines, of both sides together.", **self._bound("turns")
        )

    def story(self) -> None:
        st.text_area(
            "Premise",
            placeholder="Where they are and what is going on. Both are told this.",
            **self._bound("premise"),
        )
        for side, column in zip(self.names, st.columns(2), strict=True):
            column.text_area(
                f"{plain(self.names[side])}'s goal or secret",
                placeholder="The other side is never told this.",
                **self._bound("secret", side),
            )

    def curveballs(self) -> None:
        st.caption("Each comes straight after its turn. Clear its text to remove it.")
        balls = self.scenario.curveballs
        turn = min(balls[-1].turn + 4 if balls else 4, self.scenario.turns)
        new = {"turn": turn, "speaker": "narrator"}
        self._rows("curveballs", balls, new, lambda rows: self.change(None, curveballs=rows))
        if any(ball.turn > self.scenario.turns for ball in balls):
            st.caption(":orange[A curveball after the last turn is used only as a nudge.]")

    def history(self) -> None:
        st.caption("What one side alone remembers from before. Clear a line's text to remove it.")
        for side in self.scenario.roles:
            self._history(side)

    def ending(self) -> None:
        for side, column in zip(self.names, st.columns(2), strict=True):
            column.text_input(
                f"{plain(self.names[side])}'s closing line",
                help="Said to the other side just before its last turn.",
                **self._bound("closing", side),
            )
        st.toggle(
            f"Have {plain(self.names['b'])}'s model write a summary", **self._bound("summary")
        )
        st.toggle(
            "Nudge the talk when it is stuck",
            help="In repeats, farewells or blanks. After two nudges, it goes to the closing lines.",
            **self._bound("nudge"),
        )
        tokens, cost = st.columns(2)
        with tokens:
            optional_number(
                "Token budget for the run",
                self.scenario.token_budget,
                f"{self.key}-token_budget",
                lambda budget: self.change(None, token_budget=budget),
                placeholder="No limit",
            )
        cost.number_input(
            "Cost budget in US dollars, or 0 for none",
            0.0,
            step=0.1,
            format="%g",
            **self._bound("cost_budget", clean=lambda dollars: dollars or None),
        )

    def title(self, unset: str) -> None:
        bound = self._bound("title", clean=lambda title: title.strip() or unset)
        st.text_input("Title", max_chars=200, **bound)

    def _bound(
        self,
        name: str,
        side: SpeakerId | None = None,
        clean: Callable[[Any], object] = lambda new: new,
    ) -> dict[str, Any]:
        value = getattr(self.scenario.roles[side] if side else self.scenario, name)
        value = 0.0 if value is None else value
        key = state.bind(f"{self.key}-{name}-{side}", value)
        report = problems.reported(
            lambda: self.change(side, **{name: clean(st.session_state[key])})
        )
        return {"value": value, "key": key, "on_change": report}

    def _voices(self) -> dict[str, str]:
        return labels.distinct({**self.names, "narrator": "Narrator"})

    def _history(self, side: SpeakerId) -> None:
        lines = self.scenario.roles[side].history
        st.markdown(f"**{plain(self.names[side])} remembers**")
        self._rows(side, lines, {"speaker": "narrator"}, lambda r: self.change(side, history=r))

    def _rows(
        self,
        key: str,
        lines: Sequence[Line | Curveball],
        new: dict[str, object],
        store: Callable[[list[dict[str, object]]], None],
    ) -> None:
        """A row for each line, and a blank one that becomes a line when it is typed in."""
        rows: list[dict[str, Any]] = [*map(dict, lines), new | {"text": ""}]
        removals = f"{self.key}-{key}-removals"  # Rows move up when one goes, so need new keys.
        prefix = f"{self.key}-{key}-{st.session_state.setdefault(removals, 0)}"
        keys = [{field: f"{prefix}-{at}-{field}" for field in row} for at, row in enumerate(rows)]
        voices = self._voices()

        @problems.reported
        def collect() -> None:
            typed = [
                {field: st.session_state.get(name, row[field]) for field, name in named.items()}
                for row, named in zip(rows, keys, strict=True)
            ]
            st.session_state[removals] += not all(row["text"].strip() for row in typed[:-1])
            store([row for row in typed if row["text"].strip()])

        for at, (row, named) in enumerate(zip(rows, keys, strict=True)):
            shown = "collapsed" if at else "visible"
            look: dict[str, dict[str, Any]] = {
                field: {"key": name, "on_change": collect, "label_visibility": shown}
                for field, name in named.items()
            }
            with st.container(horizontal=True, gap="xsmall"):
                if "turn" in row:
                    st.number_input(
                        "After turn", 1, MAX_TURNS, row["turn"], width=80, **look["turn"]
                    )
                voice = list(voices).index(row["speaker"])
                st.selectbox(
                    "Voice", voices, voice, voices.__getitem__, width=140, **look["speaker"]
                )
                st.text_input("Words", row["text"], placeholder="Type to add one", **look["text"])
