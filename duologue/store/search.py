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

#: Only this many characters and words of a query are used.
QUERY_LIMIT = 200
WORD_LIMIT = 12

RESULT_LIMIT = 200

#: Words in different messages are looked for in this many conversations with the rarest of them.
SPREAD = 100

_TERMS_PER_PASSAGE = 5000  # PostgreSQL indexes at most 1 MB in a row.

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
    tag = _tag(owner)
    rows = []
    for message, text in texts.items():
        found = terms.of_text(text)
        for at in range(0, len(found), _TERMS_PER_PASSAGE):
            line = " ".join([tag, *found[at : at + _TERMS_PER_PASSAGE]])
            rows.append({"owner": owner, "conversation": number, "message": message, "terms": line})
    if rows:
        db.execute(_ADD, rows)


def remove(db: sa.Connection, number: int, message_ids: Collection[str]) -> None:
    if message_ids:
        db.execute(_REMOVE, [{"conversation": number, "message": id} for id in message_ids])


def find(db: sa.Connection, owner: str, text: str, limit: int) -> list[Listing]:
    """Conversations that hold every word, newest first. Those with them in one message lead."""
    words = terms.of_query(text[:QUERY_LIMIT])[:WORD_LIMIT]
    if not words:
        return []
    limit = min(limit, RESULT_LIMIT)
    together = _matches(db, owner, list(chain(*words)), limit)
    listings = _describe(db, together, words[0][0])
    if len(words) > 1 and len(together) < limit:
        each = {word: _matches(db, owner, word, SPREAD) for word in words}
        rarest = min(words, key=lambda word: len(each[word]))
        candidates = sa.select(conversations.c.number).where(
            conversations.c.number.in_(each[rarest].keys() - together.keys()),
            *(_holds(word) for word in words),
        )
        newest = candidates.order_by(conversations.c.updated.desc()).limit(limit - len(together))
        listings += _describe(db, {n: each[rarest][n] for n in db.scalars(newest)}, rarest[0])
    return listings


def _holds(starts: Sequence[str]) -> sa.Exists:
    """Whether a conversation has a word, by reading its passages: for a few conversations only."""
    return sa.exists().where(
        passages.c.conversation == conversations.c.number,
        *(passages.c.terms.contains(f" {start}") for start in starts),
    )


def _matches(db: sa.Connection, owner: str, starts: Sequence[str], limit: int) -> dict[int, str]:
    """The conversations with the newest matching passages, each with that passage's message."""
    query = sa.select(*passages.c["number", "conversation", "message"]).filter_by(owner=owner)
    # Terms hold only letters, digits and symbols beyond ASCII, so none can end its quotes.
    place: sa.ColumnElement[Any]
    if db.dialect.name == "sqlite":
        wanted = [f'"{start}"*' for start in starts] + [_tag(owner)]
        place = _index.c.rowid
        query = query.join(_index, place == passages.c.number)
        query = query.where(_index.c.passage_index.match(" AND ".join(wanted)))
    else:
        wanted = [f"'{start}':*" for start in starts] + [_tag(owner)]
        place = passages.c.number
        match = "array_to_tsvector(string_to_array(terms, ' ')) @@ CAST(:wanted AS tsquery)"
        query = query.where(sa.text(match).bindparams(wanted=" & ".join(wanted)))
    size = 10 * limit
    batch = query = query.order_by(place.desc()).limit(size)
    found: dict[int, str] = {}
    while len(found) < limit:
        rows = db.execute(batch).all()
        for _, conversation, message in rows:
            if len(found) < limit:
                found.setdefault(conversation, message)
        if len(rows) < size:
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


def _tag(owner: str) -> str:
    """A term that narrows a search to one owner inside the index. No word has an underscore."""
    return "_" + hashlib.sha256(ascii(owner).encode()).hexdigest()[:8]
