"""The work of a run: hold the conversations, ask the questions and try the rules."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from duologue.domain.conversation import Conversation, Speaker
from duologue.domain.message import Message, Receipt, Side, Voice
from duologue.domain.persona import Check
from duologue.engine import model_call, turn
from duologue.errors import DuologueError, StoreError
from duologue.lab import judge, rules
from duologue.lab.checks.plan import Plan
from duologue.lab.checks.results import Answer, Exchange, Results
from duologue.lab.rules import Finding
from duologue.library.workspace import Workspace
from duologue.request import tokens
from duologue.request.build import View

AT_ONCE = 4
#: A model that fails this many times in a row, whatever it is asked, is not called again.
PATIENCE = 3

_MODEL_FAULTS = ("setup", "unreachable", "key", "credit", "rate_limit", "unknown_model", "server")


def calls_at_once(plan: Plan) -> int:
    """Calls to a local model take turns, as they would only share its processor and cache."""
    local = any(model.startswith(("ollama:", "builtin:")) for model in plan.models)
    return 1 if local and not plan.message else AT_ONCE


class _NoReplyError(DuologueError):
    """A call gave nothing that can be used."""


class Prober:
    """Fills in `results`. Failures become answers with no result, and are not raised."""

    def __init__(self, workspace: Workspace, results: Results) -> None:
        self.calls_made = 0
        self.latest: dict[int, Message] = {}  # Each variant's newest answer, as it is written.
        self._workspace, self._results, self._plan = workspace, results, results.plan
        self._conversations = asyncio.Semaphore(calls_at_once(results.plan))
        self._calls = asyncio.Semaphore(calls_at_once(results.plan))
        self._failures: dict[str, list[str]] = {}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for sample in range(self._plan.samples):  # So that Stop leaves the variants level.
                for variant in range(len(self._plan.variants)):
                    group.create_task(self._converse(variant, sample))

    async def _converse(self, variant: int, sample: int) -> None:
        plan, stops = self._plan, self._plan.stops
        async with self._conversations:
            await self._ask_all(self._begin(variant, 0), variant, sample, 0)
            talk, reached = self._begin(variant, plan.turns), 0
            for stop in stops[1:]:
                try:
                    for at in range(reached, stop):
                        await self._exchange(talk, variant, sample, at)
                except _NoReplyError as error:
                    why = f"The conversation could not go on. {error}"
                    self._results.answers.extend(
                        Answer(variant=variant, sample=sample, turn=later, question=at, error=why)
                        for later in stops[stops.index(stop) :]
                        for at in range(len(plan.questions))
                    )
                    return
                reached = stop
                await self._ask_all(talk, variant, sample, stop)

    def _begin(self, variant: int, at_turn: int) -> Conversation:
        talk = Conversation(speakers={"a": self._plan.variants[variant].speaker})
        _say(talk, "a", self._plan.opening(variant, at_turn))
        return talk

    async def _exchange(self, talk: Conversation, variant: int, sample: int, at: int) -> None:
        plan, speaker = self._plan, talk.speakers["a"]
        if not plan.partner:
            _say(talk, "user", plan.scripted[at].user)
            _say(talk, "a", plan.scripted[at].assistant)
            return
        asked = await self._speak(talk, "b", plan.partner, speaker.persona.called)
        answered = await self._speak(talk, "a", speaker, plan.user_name)
        made = Exchange(variant=variant, sample=sample, user=asked, assistant=answered)
        self._results.exchanges.append(made)

    async def _speak(self, talk: Conversation, side: Side, speaker: Speaker, other: str) -> str:
        message = Message(parent=talk.tip, speaker=side, name=speaker.persona.name)
        try:
            await self._take(talk, side, speaker, other, message)
        finally:
            self._results.overhead.extend(filter(None, [_counts(message)]))
        return talk.add(message).text

    async def _ask_all(self, talk: Conversation, variant: int, sample: int, at_turn: int) -> None:
        async with asyncio.TaskGroup() as group:
            for at in range(len(self._plan.questions)):
                blank = Answer(variant=variant, sample=sample, turn=at_turn, question=at)
                group.create_task(self._ask(talk, blank))

    async def _ask(self, talk: Conversation, blank: Answer) -> None:
        """Put a question on a branch of its own, which the conversation never follows."""
        plan, speaker = self._plan, talk.speakers["a"]
        question = plan.question_for(blank.question, blank.variant)
        asked = talk.add(Message(parent=talk.tip, speaker="user", text=question), show=False)
        message = Message(parent=asked.id, speaker="a", name=speaker.persona.name)
        self.latest[blank.variant] = message
        findings: list[Finding] = []
        error = "The run was stopped first."
        try:
            await self._take(talk, "a", speaker, plan.user_name, message)
            if plan.checks:
                check = plan.check_for(blank.question, blank.variant)
                findings = await self._try(check, question, message)
            error = ""
        except _NoReplyError as failure:
            error = str(failure)
        finally:
            if message.receipt or not _stopping():
                status = message.status if message.receipt else "failed"
                made = {"text": message.text, "status": status, "receipt": _counts(message)}
                found = {"error": error, "findings": tuple(findings)}
                self._results.answers.append(blank.model_copy(update=made | found))

    async def _try(self, check: Check, question: str, message: Message) -> list[Finding]:
        cut = message.status == "length"
        findings = await asyncio.to_thread(rules.apply, check, message.text, cut=cut)
        if check.judge and cut:
            findings.append(judge.no_result(rules.CUT))
        elif check.judge:
            findings.append(await self._judge(check.judge, question, message.text))
        return findings

    async def _judge(self, criterion: str, question: str, text: str) -> Finding:
        workspace, model = self._workspace, self._plan.judge
        turns = judge.request(criterion, question, text)
        verdict = Message(speaker="a", name="Judge")
        try:
            window = (await workspace.models.describe(model)).window
            # Some servers would cut the request without a word, and judge what was left.
            room = int(window * 0.8) - tokens.count_request(turns)
            if room < 1:
                return judge.no_result("The reply is too long for the judge's window.")
            limit = min(judge.REPLY_LIMIT, room)
            async with self._call(model, verdict):
                with suppress(DuologueError):  # It is on the receipt too.
                    await model_call.write(
                        workspace, verdict, model, turns, temperature=0, max_tokens=limit
                    )
        except DuologueError as error:
            return judge.no_result(f"The judge could not answer. {error}")
        finally:
            self._results.overhead.extend(filter(None, [_counts(verdict)]))
        return judge.read(verdict.text)

    async def _take(
        self, talk: Conversation, side: Side, speaker: Speaker, other: str, message: Message
    ) -> None:
        view = View(talk, side, message.parent, speaker.persona.prompt_only(), other)
        async with self._call(speaker.model, message):
            await turn.take(self._workspace, view, speaker, message)

    @asynccontextmanager
    async def _call(self, model: str, message: Message) -> AsyncIterator[None]:
        """Give a call its turn, enter it in the ledger, and raise if it failed."""
        async with self._calls:
            failures = self._failures.setdefault(model, [])
            if len(failures) >= PATIENCE:
                raise _NoReplyError(failures[-1])
            try:
                yield
            finally:
                self.calls_made += 1
                if receipt := message.receipt:
                    record = self._workspace.store.usage.record
                    entry = asyncio.to_thread(record, message.id, message.name, "check", receipt)
                    with suppress(StoreError):  # Saving the run fails too, and says so.
                        await asyncio.shield(entry)
            if receipt and receipt.error:
                failures.extend([receipt.error] * (receipt.fault in _MODEL_FAULTS))
                raise _NoReplyError(receipt.error)
            failures.clear()


def _say(talk: Conversation, voice: Voice, text: str) -> None:
    if text.strip():
        talk.add(Message(parent=talk.tip, speaker=voice, text=text))


def _counts(message: Message) -> Receipt | None:
    """A receipt without the request, which is of no use once the conversation has gone."""
    receipt = message.receipt
    return receipt and receipt.model_copy(update={"recipe": None, "settings": {}})


def _stopping() -> bool:
    task = asyncio.current_task()
    return bool(task and task.cancelling())
