"""The fields of a scenario, for one that is being set up and for a scene that has begun."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import streamlit as st

from duologue.domain.message import NARRATOR, SpeakerId
from duologue.domain.scenario import MAX_TURNS, Role, Scenario
from duologue.ui.widgets import fields, labels
from duologue.ui.widgets.drafts import Draft
from duologue.ui.widgets.text import plain

_ORDERS = {"round": "Each in turn", "named": "Whoever was addressed", "model": "A model picks"}


@dataclass(frozen=True)
class Form:
    draft: Draft[Scenario]
    names: Mapping[SpeakerId, str]

    @property
    def voices(self) -> dict[str, str]:
        return labels.distinct({**self.names, NARRATOR: "Narrator"})

    @property
    def players(self) -> list[SpeakerId]:
        """The speakers that a model plays."""
        return [who for who, role in self.draft.value.roles.items() if not role.user]

    def role(self, who: SpeakerId) -> Draft[Role]:
        def update(edit: Callable[[Role], Role]) -> None:
            if who in self.draft.value.roles:  # A second click may follow the one that removed it.
                self.draft.update(lambda old: old.recast(who, **dict(edit(old.roles[who]))))

        return Draft(f"{self.draft.key}/roles/{who}", lambda: self.draft.value.roles[who], update)

    def premise(self) -> None:
        hint = "Optional. Where they are and what is going on. Everyone is told this."
        fields.area("Premise", *self.draft.field("premise"), placeholder=hint)

    def opening(self) -> None:
        hint = "Optional. The first words of the scene."
        words, who = st.columns([5, 2.2])
        with words:
            fields.area("Opening line", *self.draft.field("opening"), placeholder=hint)
        with who:
            _, name, change = self.draft.field("opener")
            fields.choice("Said by", self.voices, self.draft.value.opening_speaker, name, change)

    def length(self) -> None:
        field, advice = self.draft.field, "Lines that models write, of all speakers together."
        with st.grid(2, min_column_width=200):
            fields.number("Turns", *field("turns"), MAX_TURNS, help=advice)
            if len(self.names) > 2:
                fields.choice("Who speaks next", _ORDERS, *field("order"))
        with st.grid(2, min_column_width=200):
            fields.optional_number(
                "Token budget for the run", *field("token_budget"), placeholder="No limit"
            )
            fields.optional_decimal(
                "Cost budget in US dollars", *field("cost_budget"), placeholder="No limit"
            )

    def secrets(self) -> None:
        """Draw the secrets' fields. If the user plays a role, the others' are hidden at first."""
        scenario, hint = self.draft.value, "Nobody else is told this."
        if seat := scenario.seat:
            fields.area("Your goal or secret", *self.role(seat).field("secret"), placeholder=hint)
            # The key changes with the scenario, so that the next one starts with them hidden.
            key = f"spoilers-{self.draft.key}-{hash(tuple(scenario.roles))}"
            if not st.toggle("Show the others' secrets", key=key):
                return
        self._for_each("goal or secret", "secret", area=True, placeholder=hint)

    def reputations(self) -> None:
        with st.grid(2, min_column_width=260):
            for who, name in self.names.items():
                about = self.role(who).field("about")
                fields.text(f"What the others know of {plain(name)}", *about)

    def ending(self) -> None:
        self._for_each(
            "closing line", "closing", help="Said just before the next speaker's last turn."
        )
        last = plain(self.names[self.players[-1]])
        fields.checkbox(f"Have {last}'s model write a summary", *self.draft.field("summary"))
        fields.checkbox(
            "Nudge the talk when it is stuck",
            self.draft.value.nudges,
            self.draft.part("nudge").key,
            lambda on: self.draft.change(nudge=None if on else False),
            help="When the speakers repeat themselves, say goodbye or say nothing. "
            "If they stay stuck, the scene ends early. "
            "A built-in model is also steered off earlier phrases, on every turn.",
        )

    def title(self, unset: str) -> None:
        title, name, change = self.draft.field("title")
        fields.text("Title", title, name, lambda new: change(new.strip() or unset), max_chars=200)

    def _for_each(self, words: str, name: str, **options: Any) -> None:
        with st.grid(2, min_column_width=260):
            for who in self.players:
                label = f"{plain(self.names[who])}'s {words}"
                fields.text(label, *self.role(who).field(name), **options)
