"""A persona's turn: decide what fits, summarise what does not, and get the reply."""

from collections.abc import Callable
from itertools import islice

from duologue.domain.conversation import Speaker
from duologue.domain.message import Message, Receipt, Recipe
from duologue.engine import compaction, model_call
from duologue.errors import DuologueError, ProviderError
from duologue.library.workspace import Workspace
from duologue.providers import Models
from duologue.providers.base import Request
from duologue.request import fit
from duologue.request.build import View


async def take(
    workspace: Workspace,
    view: View,
    speaker: Speaker,
    message: Message,
    changed: Callable[[Message], None] = lambda message: None,
    listener_window: int | None = None,
) -> None:
    """Fill `message`, a child of the view's parent, with what the speaker says next.

    `changed` hears of every message that needs saving, summaries included. A failure is not
    raised but left on the message's receipt. A reply that another model must read is not offered
    more than half a window.
    """
    message.status = "interrupted"
    message.receipt = receipt = Receipt(
        model=speaker.model, thinks_untagged=_thinks_untagged(view, speaker.model)
    )

    async def attempt(refused: Recipe | None) -> None:
        plan = fit.plan(view, speaker, window, refused=refused)
        if refused and plan.recipe.first == refused.first:
            raise ProviderError(
                "overflow",
                "The model found the request too long, with no history left to cut. "
                "Shorten the message or the system prompt, or choose a larger model.",
            )
        if plan.needs_summary:
            try:
                await compaction.catch_up(workspace, view, plan, speaker.model, changed)
            except ProviderError as error:
                if error.fault not in ("empty", "overflow"):
                    raise
                receipt.notices.append("The model wrote no summary of the latest messages cut.")
            plan = fit.plan(view, speaker, window, refused=refused)
        view.conversation.prompts.setdefault(plan.recipe.prompt, view.persona)
        receipt.recipe = plan.recipe
        limit, room = speaker.max_tokens, plan.room
        if listener_window:
            room = min(room, window // 2, listener_window // 2)
            limit = limit or (room if listener_window < window else None)
        if limit and limit > room:
            limit = room
            receipt.notices.append(f"The reply limit was lowered to {limit:,} to fit the window.")
        name = Models.bare(speaker.model)
        request = Request(name, plan.messages, window, room, speaker.temperature, limit)
        run = model_call.Reply(message, receipt, plan.estimate).run
        await run(workspace, request, lambda: changed(message))

    try:
        window = fit.window_of(speaker, await workspace.models.describe(speaker.model))
        try:
            await attempt(None)
        except ProviderError as error:
            if error.fault != "overflow" or not receipt.recipe or message.text != view.carried:
                raise
            await attempt(receipt.recipe)
            receipt.notices.append("The first request was too long, so more history was cut.")
    except DuologueError as error:
        model_call.fail(message, error)
    except BaseException as error:
        if isinstance(error, Exception):
            model_call.fail(message, DuologueError("Duologue hit a fault of its own; see its log."))
        else:
            message.status = "stopped"
        raise
    finally:
        changed(message)


def _thinks_untagged(view: View, model: str) -> bool:
    recent = islice(view.conversation.lineage(view.parent), 50)
    receipts = (m.receipt for m in recent if m.receipt and m.receipt.model == model)
    return next((receipt.thinks_untagged for receipt in receipts), False)
