"""Stores what was found in a file. Doing so twice adds nothing, and nothing is overwritten."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, count

from pydantic import BaseModel

from duologue import config
from duologue.domain.connection import Connection
from duologue.domain.conversation import Conversation
from duologue.domain.persona import Persona
from duologue.domain.scenario import Scenario
from duologue.formats import Item
from duologue.formats.chats.merging import additions
from duologue.formats.chats.transcript import stable_id
from duologue.formats.found import Kind
from duologue.formats.text.decoding import slug
from duologue.library.workspace import Workspace
from duologue.providers.access import STANDARD

_BATCH_CHARACTERS = 1_000_000  # Replies that are running wait for each batch to be written.
_KNOWN = "It was already here, so nothing was added."
_KEY_NOT_SAVED = "Its key was not saved. To keep it, import with --save-keys, or use Settings."


@dataclass
class Imported:
    kind: Kind
    id: str
    name: str
    warnings: list[str] = field(default_factory=list)
    changed: bool = True  # Whether anything was stored.

    def skip(self, why: str) -> None:
        self.changed = False
        self.warnings.append(why)


def store(
    workspace: Workspace,
    items: Sequence[Item],
    progress: Callable[[float], object] = lambda share: None,
    save_keys: bool = False,
) -> list[Imported]:
    """One result for each item, in order. A key is written to disk only with `save_keys`."""
    importer = _Importer(workspace, save_keys)
    results: list[Imported] = []
    for batch in _batches(items):
        conversations = [item.value for item in batch if isinstance(item.value, Conversation)]
        importer.fresh = set(workspace.store.conversations.create_many(conversations))
        results += map(importer.take, batch)
        progress(len(results) / len(items))
    return results


def _batches(items: Sequence[Item]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    size = 0
    for item in items:
        batch.append(item)
        if isinstance(item.value, Conversation):
            size += sum(200 + len(message.text) for message in item.value.messages.values())
        if size >= _BATCH_CHARACTERS or len(batch) >= 200:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


class _Importer:
    def __init__(self, workspace: Workspace, save_keys: bool) -> None:
        self._workspace = workspace
        self._save_keys = save_keys
        self.fresh: set[str] = set()  # The conversations that the last batch created.

    def take(self, item: Item) -> Imported:
        result = Imported(item.kind, "", item.name, list(item.warnings))
        if isinstance(item.value, Conversation):
            self._conversation(item.value, result)
        elif isinstance(item.value, Connection):
            self._connection(item.value, result)
        else:
            self._document(item.value, result)
        return result

    @cached_property
    def _known(self) -> dict[str, str]:
        """The ids of the personas and scenarios here, under themselves and under their content."""
        workspace = self._workspace
        held: list[tuple[str, BaseModel]] = [
            *((entry.id, entry.value) for entry in workspace.personas.all()),
            *((entry.id, entry.value) for entry in workspace.scenarios.all()),
        ]
        return {key: id for id, value in held for key in (id, _digest(value))}

    def _document(self, value: Persona | Scenario, result: Imported) -> None:
        # The id comes from the content, so a file is known again after its persona is edited.
        digest = _digest(value)
        own_id = f"{slug(result.name)}-{digest[:8]}"
        known = self._known.get(digest) or self._known.get(own_id)
        result.id = self._known[digest] = known or own_id
        if known:
            result.skip(_KNOWN)
        elif isinstance(value, Persona):
            self._workspace.personas.save(value, own_id)
        else:
            self._workspace.scenarios.save(value, own_id)

    def _conversation(self, conversation: Conversation, result: Imported) -> None:
        result.id = conversation.id
        if conversation.id in self.fresh:
            self.fresh.remove(conversation.id)
            return
        conversations = self._workspace.store.conversations
        stored, _ = conversations.load(conversation.id)
        added, tip = additions(stored, conversation)
        if stored.kind != conversation.kind:
            result.skip(f"It was left out, as a stored {stored.kind} has its id.")
        elif not added:
            result.skip(_KNOWN)
        else:
            prompts = {k: p for k, p in conversation.prompts.items() if k not in stored.prompts}
            fields = {} if tip == stored.tip else {"tip": tip}
            conversations.save(stored.id, messages=added, prompts=prompts, fields=fields)
            where = "" if fields else ", on another branch"
            result.warnings.append(f"It was already here. New messages added{where}: {len(added)}.")

    def _connection(self, wanted: Connection, result: Imported) -> None:
        if not self._workspace.trusted:
            result.skip("It was left out, as only the host can add connections.")
            return
        existing, problems = config.connections()
        if problems:  # One that cannot be read might have this name.
            result.skip(f"It was left out. {problems[0]}")
            return
        connection = _under_a_free_name(wanted, existing)
        result.id = result.name = connection.name
        if connection.name != wanted.name:
            result.warnings.append(f"It was renamed, as another connection is {wanted.name}.")
        held = existing.get(connection.name)
        key = "" if held and (held.key_env or config.saved_key(held)) else connection.key
        if not held:
            config.add_connection(connection.but(key=""))
        elif not (key and self._save_keys):
            result.skip(_KNOWN)
        if key and self._save_keys:
            config.save_key(connection, key)
        elif key:
            self._workspace.models.set_key(connection.name, key)
            result.warnings.append(_KEY_NOT_SAVED)


def _under_a_free_name(connection: Connection, existing: dict[str, Connection]) -> Connection:
    """A name that is in use for another address is never taken over: a key may go with it."""

    def fits(name: str) -> bool:
        if held := existing.get(name):
            return (held.kind, held.url) == (connection.kind, connection.url)
        return name not in STANDARD

    numbered = (f"{connection.name}-{number}" for number in count(2))
    return connection.but(name=next(filter(fits, chain([connection.name], numbered))))


def _digest(value: BaseModel) -> str:
    return stable_id(value.model_dump(mode="json", exclude_defaults=True))
