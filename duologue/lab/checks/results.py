"""What a run has found so far."""

import time
from collections import Counter
from typing import Literal

from pydantic import BaseModel, Field

from duologue.domain.base import Frozen
from duologue.domain.conversation import ASSISTANT, Conversation
from duologue.domain.message import USER, Label, Message, Status, new_id
from duologue.domain.parts import text_parts
from duologue.domain.persona import Example
from duologue.domain.receipt import Receipt
from duologue.lab import rules
from duologue.lab.checks.plan import Plan
from duologue.lab.rules import Finding, Outcome

#: A run is stored as "unfinished" while it goes on, so that a crash leaves the truth behind.
State = Literal["finished", "stopped", "unfinished"]


class Answer(Frozen):
    """One variant's reply to one question, at one turn of one sample."""

    variant: int
    sample: int
    turn: int
    question: int
    text: str = ""
    status: Status = "failed"
    error: str = ""  # Why there is no reply to try the rules on.
    findings: tuple[Finding, ...] = ()
    receipt: Receipt | None = None

    @property
    def outcome(self) -> Outcome:
        return rules.overall(finding.outcome for finding in self.findings)


class Exchange(Example):
    """A turn of a conversation that a partner drove."""

    variant: int
    sample: int


class Head(BaseModel):
    """Enough to show a run in a list."""

    id: str = Field(default_factory=new_id)
    created: float = Field(default_factory=time.time, ge=0, lt=10**10)
    title: str
    state: State = "unfinished"
    passed: int = 0
    decided: int = 0


class Log(BaseModel):
    """Lists that only grow, so that they can be stored a stretch at a time."""

    answers: list[Answer] = []
    exchanges: list[Exchange] = []
    overhead: list[Receipt] = []  # Calls that gave no answer: the talk between, and the judge.


class Results(Log):
    head: Head
    plan: Plan

    @classmethod
    def blank(cls, plan: Plan) -> "Results":
        parts = [
            plan.name,
            f"{len(plan.variants)} variants" * (len(plan.variants) > 1),
            f"{plan.turns} turn{'s' * (plan.turns != 1)}" * bool(plan.turns),
            f"“{' '.join(plan.message[:40].split())}”" * bool(plan.message),
        ]
        return cls(head=Head(title=", ".join(filter(None, parts))), plan=plan)

    @property
    def outcome(self) -> Outcome:
        """A run that ended early has not passed."""
        outcomes = [answer.outcome for answer in self.answers]
        return rules.overall(
            outcomes if self.head.state == "finished" else [*outcomes, "no result"]
        )

    @property
    def receipts(self) -> list[Receipt]:
        return [answer.receipt for answer in self.answers if answer.receipt] + self.overhead

    def select(self, **where: int) -> list[Answer]:
        """The answers with these values of variant, sample, turn or question."""
        return [a for a in self.answers if all(getattr(a, k) == v for k, v in where.items())]

    def problems(self) -> list[tuple[str, int]]:
        """Why answers have no result, with how many for each reason, commonest first."""
        return Counter(
            answer.error or next(f.note for f in answer.findings if f.outcome == "no result")
            for answer in self.answers
            if answer.outcome == "no result" and (answer.error or answer.findings)
        ).most_common()

    def history(self, answer: Answer) -> list[Example]:
        """The exchanges that came before an answer's question."""
        driven = (
            e for e in self.exchanges if (e.variant, e.sample) == (answer.variant, answer.sample)
        )
        return [*self.plan.scripted, *driven][: answer.turn]

    def as_chat(self, answer: Answer) -> Conversation:
        """A new chat that ends with this answer. It has no counts, as the run's stand."""
        plan, speaker = self.plan, self.plan.variants[answer.variant].speaker
        question = plan.question_for(answer.question, answer.variant)
        chat = Conversation(
            title=" ".join(question[:60].split()),
            speakers={ASSISTANT: speaker},
            user_name=plan.user_name,
        )

        def reply(text: str, status: Status = "complete", label: Label = "") -> None:
            said = Message(
                parent=chat.tip,
                speaker=ASSISTANT,
                parts=text_parts(text),
                status=status,
                label=label,
            )
            chat.add(said).name = speaker.persona.name

        if (opening := plan.opening(answer.variant, answer.turn)).strip():
            reply(opening, label="greeting")
        for exchange in self.history(answer):
            chat.add(Message(parent=chat.tip, speaker=USER, parts=text_parts(exchange.user)))
            reply(exchange.assistant)
        chat.add(Message(parent=chat.tip, speaker=USER, parts=text_parts(question)))
        reply(answer.text, answer.status)
        return chat
