"""A speaker's turn: decide what fits, summarise what does not, and get the reply."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import islice

from duologue.domain import reply_schema
from duologue.domain.conversation import Conversation, Speaker
from duologue.domain.message import Message
from duologue.domain.parts import File
from duologue.domain.receipt import Receipt, Recipe
from duologue.domain.tool import Tool
from duologue.engine import compaction, grounding, json_text, remembering
from duologue.engine.joining import JoinFilter
from duologue.engine.live import LiveMessage, Sink
from duologue.engine.model_call import Caller, ModelCall
from duologue.engine.thinking_guard import ThinkingGuard
from duologue.engine.tool_use import CallFilter
from duologue.errors import ProviderError
from duologue.providers import bare_name
from duologue.providers.base import PictureLimits, Request
from duologue.request import fit, pictures
from duologue.request.build import View


@dataclass(frozen=True)
class Turn:
    """All that is needed to write one message."""

    caller: Caller
    conversation: Conversation
    speaker: Speaker
    live: LiveMessage
    tools: tuple[Tool, ...]  # Those that the model may call.
    keep: Callable[[Message], None]  # Called with each summary or aside, when it begins and ends.
    _blobs: dict[str, bytes] = field(default_factory=dict, init=False)  # Pictures, once loaded.

    @property
    def message(self) -> Message:
        return self.live.message

    @property
    def receipt(self) -> Receipt:
        assert self.message.receipt
        return self.message.receipt

    def precedents(self) -> list[Message]:
        """The same model's recent messages on this branch, newest first."""
        recent = islice(self.conversation.lineage(self.message.parent), 50)
        return [m for m in recent if m.receipt and m.receipt.model == self.speaker.model]

    async def take(
        self, sink: Sink | None = None, listener_window: int | None = None, *, secret: bool = False
    ) -> None:
        """Write the speaker's next message, through any filter in `sink`.

        A reply that another model must read is limited to half a window. If the speaker has a
        `secret`, any text that might be thinking is treated as thinking.
        """
        receipt, live, workspace = self.receipt, self.live, self.caller.workspace
        model = workspace.models.resolve(self.speaker.model)
        info = await model.describe()
        window = fit.window_of(self.speaker, info)
        view = View.of(self.conversation, self.message.speaker, self.message.parent, live.carried)
        view = replace(view, model=receipt.model, tools=self.tools)
        view = replace(view, remembers=remembering.remembers(self.caller, view))
        view = await grounding.ground(workspace, view, self.speaker, window, receipt.notices.append)
        receipt.sources = [*(s for s in receipt.sources if s.kind != "passage"), *view.passages]
        if info.takes_pictures is False:
            view = self._without_pictures(view)
        sink, untagged = sink or live, info.thinks_untagged
        if not (self.caller.to_client or len(self.conversation.speakers) > 1):
            untagged = bool(untagged)  # Only the owner will read it, so it is not worth a probe.
        if live.carried and info.continues:
            view, untagged = replace(view, prefilled=True), False
        elif live.carried:
            sink = JoinFilter(sink, live.carried)
        if self.speaker.reply_schema:
            sink = json_text.unfenced(sink)
        if self.tools:
            sink = CallFilter(sink, self.conversation.lineage(view.parent))
            sink = json_text.written_calls(sink, {tool.name for tool in self.tools})

        async def attempt(refused: Recipe | None) -> None:
            plan = await self._plan(view, window, info.picture_limits, refused)
            request = self._request(plan, listener_window)
            guard = ThinkingGuard(self.caller, model, untagged, sink, strict=secret)
            await guard.run(
                ModelCall(self.caller, model, live, request, plan.estimate, guard.filter)
            )

        try:
            await attempt(None)
        except ProviderError as error:
            if error.fault != "overflow" or not receipt.recipe or self.message.text != live.carried:
                raise
            await attempt(receipt.recipe)
            receipt.notices.append("The first request was too long, so more history was cut.")
        if receipt.recipe:
            receipt.notices += pictures.notices(view, receipt.recipe, info.picture_limits)
        await self._check_schema()

    async def _check_schema(self) -> None:
        schema, message = self.speaker.reply_schema, self.message
        if schema and not message.calls:
            problem = await asyncio.to_thread(reply_schema.misfit, schema, message.text)
            self.receipt.schema_error = problem
            if problem:
                self.receipt.notices.append(f"This reply does not fit the schema. {problem}")

    def _without_pictures(self, view: View) -> View:
        """The view for a model that takes no pictures.

        Earlier pictures are replaced by their names. Raises if the user's latest message has one.
        """
        for at, (message, piece) in enumerate(islice(view.heard(), 50)):
            if not any(file.is_picture for file in message.files):
                continue
            # A PDF with some scanned pages still has its typed ones to answer from.
            typed = any(not file.is_picture for file in message.files)
            needed = any(file.is_picture and not (file.page and typed) for file in message.files)
            if not at and piece.role == "user" and needed:
                raise cannot_see(self.speaker.model)
            what = "earlier pictures" if needed else "the scanned pages"
            self.receipt.notices.append(f"This model cannot see, so {what} were left out.")
            break
        return replace(view, blind=True)

    async def _load_pictures(self, plan: fit.Plan) -> bool:
        """Read the pictures that a plan sends. Returns whether there are any."""
        parts = (part for message in plan.messages for part in message.get("parts", ()))
        keys = {part.blob for part in parts if isinstance(part, File)}
        for key in keys - self._blobs.keys():
            self._blobs[key] = await asyncio.to_thread(self.caller.workspace.store.blobs.get, key)
        return bool(keys)

    async def _plan(
        self, view: View, window: int, limits: PictureLimits, refused: Recipe | None
    ) -> fit.Plan:
        plan = fit.plan(view, self.speaker, window, refused=refused)
        if refused and plan.recipe.first == refused.first:
            raise ProviderError(
                "overflow",
                "The model found the request too long, with no history left to cut. "
                "Shorten the message or the system prompt, attach less, or choose a larger model.",
            )
        if await self._load_pictures(plan) and (
            cut := pictures.next_cut(view, plan, limits, self._blobs)
        ):
            view = replace(view, pictures_cut=cut)
            plan = fit.plan(view, self.speaker, window, refused=refused)
        if plan.needs_summary:
            try:
                await compaction.catch_up(self.caller, view, plan, self.speaker.model, self.keep)
            except ProviderError as error:
                self.receipt.notices.append(
                    "The latest messages to be cut could not be summarised, so this reply was "
                    f"written without them. The next turn will try again. {error}"
                )
                self.caller.report("")
            plan = fit.plan(view, self.speaker, window, refused=refused)
        if view.remembers:  # Recall comes last, as it depends on which messages were cut.
            notify = self.receipt.notices.append
            view = await remembering.with_memory(self.caller.workspace, view, plan, notify)
            plan = fit.plan(view, self.speaker, window, refused=refused)
        await self._load_pictures(plan)
        self.conversation.prompts[plan.recipe.prompt] = view.persona
        self.receipt.recipe = plan.recipe
        return plan

    def _request(self, plan: fit.Plan, listener_window: int | None) -> Request:
        speaker, window = self.speaker, plan.recipe.window
        limit, room = speaker.max_tokens, plan.room
        if listener_window:
            room = min(room, window // 2, listener_window // 2)
            limit = limit or (room if listener_window < window else None)
        if limit and limit > room:
            limit = room
            self.receipt.notices.append(
                f"The reply limit was lowered to {limit:,} to fit the window."
            )
        name, scenario = bare_name(speaker.model), self.conversation.scenario
        # A speaker may have to repeat a tool's result or a document word for word.
        quotes = speaker.persona.has_tools or any(s.kind == "passage" for s in self.receipt.sources)
        return Request(
            name,
            plan.messages,
            window,
            room,
            speaker.temperature,
            limit,
            speaker.persona.sampling,
            self.tools,
            speaker.reply_schema,
            self._blobs,
            vary_wording=bool(scenario and scenario.nudges and not quotes),
        )


def cannot_see(model: str) -> ProviderError:
    advice = "Choose a model that can, or leave the picture out."
    return ProviderError("refused", f"{model} cannot see pictures, so nothing was sent. {advice}")
