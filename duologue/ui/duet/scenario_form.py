"""The fields of a scenario. Each shows the value that it is given, and reports a change at once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import streamlit as st

from duologue.domain.message import NARRATOR, SpeakerId
from duologue.domain.scenario import MAX_TURNS, Scenario
from duologue.ui.widgets import fields, labels
from duologue.ui.widgets.text import plain

_ORDERS = {"round": "Each in turn", "named": "Whoever was addressed", "model": "A model picks"}


@dataclass(frozen=True)
class Form:
    scenario: Scenario
    names: Mapping[SpeakerId, str]
    edit: Callable[[Callable[[Scenario], Scenario]], None]  # Applies a change to the latest.
    key: str

    @property
    def voices(self) -> dict[str, str]:
        return labels.distinct({**self.names, NARRATOR: "Narrator"})

    @property
    def players(self) -> list[SpeakerId]:
        return [who for who, role in self.scenario.roles.items() if not role.user]

    def change(self, who: SpeakerId | None = None, **changes: object) -> None:
        self.edit(lambda old: old.recast(who, **changes) if who else old.altered(**changes))

    def field(self, name: str, who: SpeakerId | None = None) -> fields.Field:
        value = getattr(self.scenario.roles[who] if who else self.scenario, name)
        return value, f"{self.key}-{name}-{who}", lambda new: self.change(who, **{name: new})

    def premise(self) -> None:
        hint = "Optional. Where they are and what is going on. Everyone is told this."
        fields.text(
            "Premise", *self.field("premise"), area=True, height="content", placeholder=hint
        )

    def opening(self) -> None:
        hint = "Optional. The first words of the scene."
        words, who = st.columns([5, 2.2])
        with words:
            fields.text(
                "Opening line",
                *self.field("opening"),
                area=True,
                height="content",
                placeholder=hint,
            )
        with who:
            _, key, change = self.field("opener")
            fields.choice("Said by", self.voices, self.scenario.opening_speaker, key, change)

    def length(self) -> None:
        turns, key, change = self.field("turns")
        advice = "Lines that models write, of all speakers together."
        with st.grid(2, min_column_width=200):
            st.number_input(
                "Turns", 1, MAX_TURNS, turns, help=advice, **fields.bound(key, turns, change)
            )
            if len(self.names) > 2:
                fields.choice("Who speaks next", _ORDERS, *self.field("order"))
        with st.grid(2, min_column_width=200):
            fields.optional_number(
                "Token budget for the run", *self.field("token_budget"), placeholder="No limit"
            )
            fields.optional_decimal(
                "Cost budget in US dollars", *self.field("cost_budget"), placeholder="No limit"
            )

    def secrets(self) -> None:
        self._for_each(
            "goal or secret", "secret", area=True, placeholder="Nobody else is told this."
        )

    def reputations(self) -> None:
        with st.grid(2, min_column_width=260):
            for who, name in self.names.items():
                fields.text(f"What the others know of {plain(name)}", *self.field("about", who))

    def ending(self) -> None:
        self._for_each(
            "closing line", "closing", help="Said just before the next speaker's last turn."
        )
        last = plain(self.names[self.players[-1]])
        fields.checkbox(f"Have {last}'s model write a summary", *self.field("summary"))
        fields.checkbox(
            "Nudge the talk when it is stuck",
            *self.field("nudge"),
            help="In repeats, farewells or blanks. If it stays stuck, the scene ends early.",
        )

    def title(self, unset: str) -> None:
        title, key, change = self.field("title")
        fields.text("Title", title, key, lambda new: change(new.strip() or unset), max_chars=200)

    def _for_each(self, words: str, name: str, **options: Any) -> None:
        with st.grid(2, min_column_width=260):
            for who in self.players:
                fields.text(
                    f"{plain(self.names[who])}'s {words}", *self.field(name, who), **options
                )
