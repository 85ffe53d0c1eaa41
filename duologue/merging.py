"""Adds what is new in another copy of a conversation to the stored one, and changes no message."""

from collections import defaultdict

from duologue.conversation import Conversation
from duologue.errors import FormatError
from duologue.formats.transcript import stable_id
from duologue.message import Message
from duologue.store import Store


def merge(store: Store, other: Conversation) -> int:
    """Returns how many messages were added."""
    stored, _ = store.conversations.load(other.id)
    if stored.kind != other.kind:
        raise FormatError(f"Its id belongs to a stored {stored.kind}. Delete that, and try again.")
    # A file with only the visible messages has no ids for them, so they are known by their text.
    unclaimed: defaultdict[object, list[str]] = defaultdict(list)
    for message in stored.messages.values():
        if message.id not in other.messages:
            unclaimed[_likeness(message, message.parent)].append(message.id)

    ids: dict[str | None, str | None] = {None: None}
    added = []
    for message in other.messages.values():
        parent = ids[message.parent]
        likeness = _likeness(message, parent)
        twin = stored.messages.get(message.id)
        if twin and _likeness(twin, twin.parent) == likeness:
            ids[message.id] = twin.id
        elif unclaimed.get(likeness):
            ids[message.id] = unclaimed[likeness].pop(0)
        else:
            # Under a taken id is other text, as when the first copy was made mid-reply.
            ids[message.id] = id = stable_id(message.id, likeness) if twin else message.id
            added.append(_moved(message, id, ids))
    if added:
        # Where the user has carried on here, the view stays with what they wrote.
        follows = stored.tip in ids.values() or stored.tip in other.messages
        store.conversations.save(
            stored.id,
            messages=added,
            prompts={key: p for key, p in other.prompts.items() if key not in stored.prompts},
            fields={"tip": ids[other.tip]} if follows else {},
        )
    return len(added)


def _likeness(message: Message, parent: str | None) -> object:
    return parent, message.speaker, message.kind, message.text


def _moved(message: Message, id: str, ids: dict[str | None, str | None]) -> Message:
    """A copy under a new id, with its references changed to the stored conversation's ids."""
    moved = message.model_copy(update={"id": id, "parent": ids[message.parent]})
    if message.receipt and (recipe := message.receipt.recipe):
        references = {
            "first": ids.get(recipe.first),
            "summary": ids.get(recipe.summary, recipe.summary),
            "pinned": tuple(ids.get(key, key) for key in recipe.pinned),
        }
        recipe = recipe.model_copy(update=references)
        moved.receipt = message.receipt.model_copy(update={"recipe": recipe})
    return moved
