"""The search index. A search reads the newest matches and stops, however much is stored."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from duologue.store import terms
from duologue.store.tables import conversations, messages, passages

#: In place of a message's id, for the passage that holds the title.
TITLE = ""

#: Only this many characters of a query are used.
QUERY_LIMIT = 200

#: Words in different messages are looked for in this many conversations with the rarest of them.
SPREAD = 200

_TERMS_PER_PASSAGE = 5000  # PostgreSQL indexes at most 1 MB in a row.
_BATCH = 400

_index = sa.table("passage_index", sa.column("rowid"), sa.column("passage_index"))
_REMOVE = passages.delete().filter_by(
    conversation=sa.bindparam("conversation"), message=sa.bindparam("message")
)
# With RETURNING, many rows go in one statement, and SQLite writes its index once for them all.
_ADD = passages.insert().returning(passages.c.number)


class Listing(NamedTuple):
    id: str
    kind: Literal["chat", "duet"]
    title: str
    updated: float
    snippet: str = ""


LISTED = conversations.c["id", "kind", "title", "updated"]


def add(db: sa.Connection, owner: str, number: int, texts: Mapping[str, str]) -> None:
    """Index a conversation's texts, given by message id."""
    tags = [_owner_tag(owner), _conversation_tag(number)]
    rows = []
    for message, text in texts.items():
        found = terms.of_text(text)
        for at in range(0, len(found), _TERMS_PER_PASSAGE):
            line = " ".join(found[at : at + _TERMS_PER_PASSAGE] + tags)
            rows.append({"owner": owner, "conversation": number, "message": message, "terms": line})
    if rows:
        db.execute(_ADD, rows)


def remove(db: sa.Connection, number: int, message_ids: Collection[str]) -> None:
    if message_ids:
        db.execute(_REMOVE, [{"conversation": number, "message": id} for id in message_ids])


def find(db: sa.Connection, owner: str, text: str, limit: int) -> list[Listing]:
    """Conversations that hold every word: first those with them together, each lot newest first."""
    words = terms.of_query(text[:QUERY_LIMIT])
    if not words:
        return []
    together = _matches(db, owner, list(chain(*words)), limit)
    listings = _describe(db, together, words[0][0])
    if len(words) > 1 and len(together) < limit:
        each = {word: _matches(db, owner, word, SPREAD) for word in words}
        rarest, *others = sorted(words, key=lambda word: len(each[word]))
        apart = {number: id for number, id in each[rarest].items() if number not in together}
        for word in others:
            kept = _matches(db, owner, word, len(apart), among=apart)
            apart = {number: apart[number] for number in kept}
        listings += _describe(db, dict([*apart.items()][: limit - len(together)]), rarest[0])
    return listings


def _matches(
    db: sa.Connection, owner: str, starts: Sequence[str], limit: int, among: Collection[int] = ()
) -> dict[int, str]:
    """The conversations with the newest matching passages, each with that passage's message."""
    tags = [_conversation_tag(number) for number in among] or [_owner_tag(owner)]
    query = sa.select(*passages.c["number", "conversation", "message"]).filter_by(owner=owner)
    # Terms hold only letters, digits and symbols beyond ASCII, so none can end its quotes.
    place: sa.ColumnElement[Any]
    if db.dialect.name == "sqlite":
        wanted = [f'"{start}"*' for start in starts] + [f"({' OR '.join(tags)})"]
        place = _index.c.rowid
        query = query.join(_index, place == passages.c.number)
        query = query.where(_index.c.passage_index.match(" AND ".join(wanted)))
    else:
        wanted = [f"'{start}':*" for start in starts] + [f"({' | '.join(tags)})"]
        place = passages.c.number
        match = "array_to_tsvector(string_to_array(terms, ' ')) @@ CAST(:wanted AS tsquery)"
        query = query.where(sa.text(match).bindparams(wanted=" & ".join(wanted)))
    batch = query = query.order_by(place.desc()).limit(_BATCH)
    found: dict[int, str] = {}
    while len(found) < limit:
        rows = db.execute(batch).all()
        for _, conversation, message in rows:
            if len(found) < limit:
                found.setdefault(conversation, message)
        if len(rows) < _BATCH:
            break
        batch = query.where(place < rows[-1].number, passages.c.conversation.not_in(found))
    return found


def _describe(db: sa.Connection, found: Mapping[int, str], term: str) -> list[Listing]:
    if not found:
        return []
    said = sa.select(messages.c.conversation, messages.c.body).where(
        sa.or_(*((messages.c.conversation == n) & (messages.c.id == id) for n, id in found.items()))
    )
    snippets = {n: terms.excerpt(json.loads(body)["text"], term) for n, body in db.execute(said)}
    listed = sa.select(conversations.c.number, *LISTED).where(conversations.c.number.in_(found))
    return [
        Listing(row.id, row.kind, row.title, row.updated, snippets.get(row.number, ""))
        for row in db.execute(listed.order_by(conversations.c.updated.desc()))
    ]


# Tags narrow a search inside the index. No query can name one: a word never has an underscore.
def _owner_tag(owner: str) -> str:
    return "_o" + hashlib.sha256(ascii(owner).encode()).hexdigest()[:8]


def _conversation_tag(number: int) -> str:
    return f"_c{number}"
