"""What a run has found so far."""

from collections import Counter

from pydantic import BaseModel

from duologue.domain.base import Frozen
from duologue.domain.conversation import ASSISTANT, Conversation
from duologue.domain.message import USER, Label, Message, Status
from duologue.domain.parts import ToolCall, text_parts
from duologue.domain.persona import Example
from duologue.domain.receipt import Receipt
from duologue.lab import rules
from duologue.lab.archive import BatchHead
from duologue.lab.checks.plan import CheckPlan
from duologue.lab.rules import Finding, Verdict


class Answer(Frozen):
    """One variant's reply for one check, at one turn of one sample."""

    variant: int
    sample: int
    turn: int
    question: int  # The check's place in the plan.
    text: str = ""
    status: Status = "failed"
    error: str = ""  # Why there is no reply to try the rules on.
    calls: tuple[ToolCall, ...] = ()
    findings: tuple[Finding, ...] = ()
    receipt: Receipt | None = None

    @property
    def place(self) -> tuple[int, int, int, int]:
        return self.variant, self.sample, self.turn, self.question

    @property
    def outcome(self) -> Verdict:
        return rules.overall(finding.outcome for finding in self.findings)


class Exchange(Example):
    """A turn of a conversation that a partner drove."""

    variant: int
    sample: int
    status: Status = "complete"
    calls: tuple[ToolCall, ...] = ()


class CheckLog(BaseModel, defer_build=True):
    """Lists that only grow, so that they can be stored a stretch at a time."""

    answers: list[Answer] = []
    exchanges: list[Exchange] = []
    overhead: list[Receipt] = []  # Calls that gave no answer: the talk between, and the judge.


class CheckResults(CheckLog):
    head: BatchHead
    plan: CheckPlan

    @property
    def outcome(self) -> Verdict:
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

    def exchanges_of(self, variant: int, sample: int) -> list[Exchange]:
        return [e for e in self.exchanges if (e.variant, e.sample) == (variant, sample)]

    def question_of(self, answer: Answer) -> str:
        """What an answer replied to. For a rule about every reply, what the partner said."""
        if answer.question not in self.plan.standing:
            return self.plan.question_for(answer.question, answer.variant)
        reached = self.exchanges_of(answer.variant, answer.sample)[answer.turn - 1 :]
        return reached[0].user if reached else ""

    def history(self, answer: Answer) -> list[Example]:
        """The exchanges that came before an answer's question."""
        before = answer.turn - 1 if answer.question in self.plan.standing else answer.turn
        return [*self.plan.scripted, *self.exchanges_of(answer.variant, answer.sample)][:before]

    def as_chat(self, answer: Answer) -> Conversation:
        """A new chat that ends with this answer. It has no counts, as the run's stand."""
        plan, speaker = self.plan, self.plan.variants[answer.variant].speaker
        question = self.question_of(answer)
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
