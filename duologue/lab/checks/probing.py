"""The work of a run: hold the conversations, ask the questions and try the rules."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from typing import Literal

from duologue.domain.check import Check
from duologue.domain.conversation import ASSISTANT, Conversation
from duologue.domain.message import NARRATOR, USER, Message
from duologue.domain.receipt import Receipt
from duologue.engine import model_call
from duologue.engine.live import LiveMessage
from duologue.engine.loop import SessionLoop
from duologue.engine.model_call import Caller
from duologue.engine.turn import Turn
from duologue.errors import DuologueError, ProviderError
from duologue.lab import judge, rules
from duologue.lab.checks.plan import Plan
from duologue.lab.checks.policy import PARTNER, CheckPolicy, reply, said
from duologue.lab.checks.results import Answer, Exchange, Results
from duologue.lab.rules import Finding
from duologue.library.workspace import Workspace
from duologue.request import tokens

AT_ONCE = 4
#: A model that fails this many times in a row, whatever it is asked, is not called again.
PATIENCE = 3

_MODEL_FAULTS = ("setup", "unreachable", "key", "credit", "rate_limit", "unknown_model", "server")


def calls_at_once(plan: Plan) -> int:
    """Calls to a local model take turns, as they would only share its processor and cache."""
    local = any(model.startswith(("ollama:", "builtin:")) for model in plan.models)
    return 1 if local and not plan.message else AT_ONCE


class Prober:
    """Fills in `results`. Failures become answers with no result, and are not raised."""

    def __init__(self, workspace: Workspace, results: Results) -> None:
        self.calls_made = 0
        self.latest: dict[int, Message] = {}  # Each variant's newest answer, as it is written.
        self._caller = Caller(workspace, "check", patient=True)
        self._results, self._plan = results, results.plan
        self._conversations = asyncio.Semaphore(calls_at_once(results.plan))
        self._calls = asyncio.Semaphore(calls_at_once(results.plan))
        self._failures: dict[str, list[ProviderError]] = {}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            for sample in range(self._plan.samples):  # So that Stop leaves the variants level.
                for variant in range(len(self._plan.variants)):
                    group.create_task(self._converse(variant, sample))

    async def _converse(self, variant: int, sample: int) -> None:
        plan, results = self._plan, self._results

        async def ask_all(at_turn: int) -> None:
            async with asyncio.TaskGroup() as group:
                for at in range(len(plan.questions)):
                    blank = Answer(variant=variant, sample=sample, turn=at_turn, question=at)
                    group.create_task(self._ask(loop, blank))

        policy = CheckPolicy(plan, ask_all, partial(self._write, variant, sample))
        async with self._conversations:
            loop = SessionLoop(self._caller, self._begin(variant, 0), policy)
            await ask_all(0)
            loop.conversation = talk = self._begin(variant, plan.turns)
            await loop.run()
        if policy.stops and (receipt := talk.branch()[-1].receipt):
            why = f"The conversation could not go on. {receipt.error}"
            results.answers.extend(
                Answer(variant=variant, sample=sample, turn=later, question=at, error=why)
                for later in policy.stops
                for at in range(len(plan.questions))
            )

    def _begin(self, variant: int, at_turn: int) -> Conversation:
        plan = self._plan
        cast = {ASSISTANT: plan.variants[variant].speaker}
        if plan.partner:
            cast[PARTNER] = plan.partner.altered(plays_user=True)
        kind: Literal["chat", "duet"] = "duet" if plan.partner else "chat"
        talk = Conversation(kind=kind, speakers=cast, user_name=plan.user_name)
        if (opening := plan.opening(variant, at_turn)).strip():
            talk.add(said(talk, ASSISTANT, opening))
        return talk

    async def _write(self, variant: int, sample: int, turn: Turn) -> None:
        message, talk = turn.message, turn.conversation
        try:
            async with self._queued(turn.speaker.model):
                await turn.take()
        finally:
            if message.id == talk.tip:  # It is talk between the questions.
                self._results.overhead.extend(filter(None, [_counts(message)]))
        if message.id == talk.tip and message.speaker == ASSISTANT:
            asked = talk.get(message.parent or "").text
            made = Exchange(variant=variant, sample=sample, user=asked, assistant=message.text)
            self._results.exchanges.append(made)

    async def _ask(self, loop: SessionLoop, blank: Answer) -> None:
        """Put a question on a branch of its own, which the conversation never follows."""
        plan, talk = self._plan, loop.conversation
        question = plan.question_for(blank.question, blank.variant)
        step = reply(talk, ASSISTANT, talk.add(said(talk, USER, question), show=False).id)
        self.latest[blank.variant] = message = step.message
        findings: list[Finding] = []
        error = "The run was stopped first."
        try:
            await loop.speak_aside(step)
            if plan.checks and message.whole:
                check = plan.check_for(blank.question, blank.variant)
                findings = await self._try(check, question, message)
            error = message.receipt.error if message.receipt else ""
        finally:
            if message.status != "stopped" or (message.receipt and message.receipt.protocol):
                made = {"text": message.text, "status": message.status, "receipt": _counts(message)}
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
        workspace, model = self._caller.workspace, self._plan.judge
        turns = judge.request(criterion, question, text)
        verdict = Message(speaker=NARRATOR, name="Judge")
        try:
            window = (await workspace.models.describe(model)).window
            # Some servers would cut the request without a word, and judge what was left.
            room = int(window * 0.8) - tokens.count_request(turns)
            if room < 1:
                return judge.no_result("The reply is too long for the judge's window.")
            limit = min(judge.REPLY_LIMIT, room)
            async with self._queued(model):
                await model_call.answer(
                    self._caller,
                    LiveMessage(verdict),
                    model,
                    turns,
                    temperature=0,
                    max_tokens=limit,
                )
        except DuologueError as error:
            return judge.no_result(f"The judge could not answer. {error}")
        finally:
            self._results.overhead.extend(filter(None, [_counts(verdict)]))
        return judge.read(verdict.text)

    @asynccontextmanager
    async def _queued(self, model: str) -> AsyncIterator[None]:
        """Give a call its turn, unless its model has been failing."""
        async with self._calls:
            failures = self._failures.setdefault(model, [])
            if len(failures) >= PATIENCE:
                raise failures[-1].with_traceback(None)
            try:
                yield
            except ProviderError as error:
                if error.fault in _MODEL_FAULTS:
                    failures.append(error)
                raise
            finally:
                self.calls_made += 1
            failures.clear()


def _counts(message: Message) -> Receipt | None:
    """A receipt without the request, which is of no use once the conversation has gone."""
    receipt = message.receipt
    return receipt and receipt.model_copy(update={"recipe": None, "settings": {}})
