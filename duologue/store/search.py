"""The search index. A search reads a bounded number of matches, however much is stored."""

import hashlib
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

from duologue.domain.conversation import Conversation
from duologue.domain.message import Message
from duologue.store import terms
from duologue.store.tables import conversations, messages, passages

#: In place of a message's id, for the passage that holds the title.
TITLE = ""

#: Only this many characters and words of a query are used.
QUERY_LIMIT = 200
WORD_LIMIT = 12

#: A search lists at most this many conversations, and looks at no more for any one word.
RESULT_LIMIT = 200

#: By conversation, the id of a message that matches.
Matches = dict[int, str]

_BATCH = 2000
_TERMS_PER_PASSAGE = 5000  # PostgreSQL indexes at most 1 MB in a row.

_index = sa.table("passage_index", sa.column("rowid"), sa.column("passage_index"))
_REMOVE = passages.delete().filter_by(
    conversation=sa.bindparam("conversation"), message=sa.bindparam("message")
)
_BODY = sa.select(messages.c.body).filter_by(
    conversation=sa.bindparam("conversation"), id=sa.bindparam("id")
)
# With RETURNING, many rows go in one statement, and SQLite writes its index once for them all.
_ADD = passages.insert().returning(passages.c.number)


class Listing(NamedTuple):
    id: str
    kind: Literal["chat", "duet"]
    title: str
    updated: float
    personas: tuple[str, ...] = ()  # The speakers' names.
    pinned: bool = False
    snippet: str = ""
    match: str = TITLE  # The id of the message that the snippet is from.


LISTED = conversations.c["id", "kind", "title", "updated", "personas", "pinned"]


def listing(row: sa.Row[Any], snippet: str = "", match: str = TITLE) -> Listing:
    personas = tuple(json.loads(row.personas))
    return Listing(row.id, row.kind, row.title, row.updated, personas, row.pinned, snippet, match)


def add(db: sa.Connection, owner: str, number: int, texts: Mapping[str, str]) -> None:
    """Index a conversation's texts, given by message id."""
    _add(db, owner, ((number, message, text) for message, text in texts.items()))


def add_whole(db: sa.Connection, owner: str, new: Mapping[int, Conversation]) -> None:
    """Index conversations, given by number. Together is much quicker than one at a time."""
    texts = []
    for number, whole in new.items():
        texts += [(number, message.id, message.text) for message in whole.messages.values()]
        texts.append((number, TITLE, whole.title))
    _add(db, owner, texts)


def _add(db: sa.Connection, owner: str, texts: Iterable[tuple[int, str, str]]) -> None:
    tag = _tag(owner)
    rows = []
    for number, message, text in texts:
        found = terms.of_text(text)
        for at in range(0, len(found), _TERMS_PER_PASSAGE):
            line = " ".join([tag, *found[at : at + _TERMS_PER_PASSAGE]])
            rows.append({"owner": owner, "conversation": number, "message": message, "terms": line})
    if rows:
        db.execute(_ADD, rows).all()  # Unread, a statement that fails at its end does so silently.


def remove(db: sa.Connection, number: int, message_ids: Collection[str]) -> None:
    if message_ids:
        db.execute(_REMOVE, [{"conversation": number, "message": id} for id in message_ids])


def find(db: sa.Connection, owner: str, text: str, limit: int) -> list[Listing]:
    """Conversations that hold every word, newest first. Those with them in one message lead."""
    words = terms.of_query(text[:QUERY_LIMIT])[:WORD_LIMIT]
    if not words:
        return []
    limit = min(limit, RESULT_LIMIT)
    starts = list(chain(*words))
    together = _look_up(db, owner, starts)
    if len(together) == RESULT_LIMIT:
        # The index gives the last stored, and an import may have stored the newest first.
        mine = sa.select(conversations.c.number).filter_by(owner=owner, experiment="")
        recent = mine.order_by(conversations.c.updated.desc()).limit(RESULT_LIMIT)
        together |= _read_through(db, db.scalars(recent).all(), starts)
    listings = _describe(db, together, limit, starts[0])
    if len(words) > 1 and len(together) < limit:
        rarest = min((_look_up(db, owner, word) for word in words), key=len)
        apart = {number: id for number, id in rarest.items() if number not in together}
        for word in reversed(words):
            apart = _read_through(db, apart, word)
        listings += _describe(db, apart, limit - len(together), starts[0])
    return listings


def _read_through(db: sa.Connection, numbers: Collection[int], starts: Sequence[str]) -> Matches:
    """Search a few conversations without the index, each as far as its first match."""
    first = sa.select(passages.c.message).where(
        passages.c.conversation == conversations.c.number,
        *(passages.c.terms.contains(f" {start}") for start in starts),
    )
    query = sa.select(conversations.c.number, first.limit(1).scalar_subquery())
    rows = db.execute(query.where(conversations.c.number.in_(numbers)))
    return {number: message for number, message in rows if message is not None}


def _look_up(db: sa.Connection, owner: str, starts: Sequence[str]) -> Matches:
    """Go back through the index until enough conversations have been found."""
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
        # The planner cannot tell how rare a prefix is, so leave it no way but the index.
        db.exec_driver_sql("SET LOCAL enable_seqscan = off")
        place = passages.c.number + 0
        match = "array_to_tsvector(string_to_array(terms, ' ')) @@ CAST(:wanted AS tsquery)"
        query = query.where(sa.text(match).bindparams(wanted=" & ".join(wanted)))
    batch = query = query.order_by(place.desc()).limit(_BATCH)
    found: Matches = {}
    while len(found) < RESULT_LIMIT:
        rows = db.execute(batch).all()
        for _, conversation, message in rows:
            found.setdefault(conversation, message)
        if len(rows) < _BATCH:
            break
        batch = query.where(place < rows[-1].number, passages.c.conversation.not_in(found))
    return dict(islice(found.items(), RESULT_LIMIT))


def _describe(db: sa.Connection, found: Matches, limit: int, term: str) -> list[Listing]:
    """The newest of the conversations found, each with the words around its match."""
    listed = sa.select(conversations.c.number, *LISTED).where(conversations.c.number.in_(found))
    listings = []
    for row in db.execute(listed.order_by(conversations.c.updated.desc()).limit(limit)).all():
        match = found[row.number]
        body = db.scalar(_BODY, {"conversation": row.number, "id": match})
        snippet = terms.excerpt(Message.model_validate_json(body).text, term) if body else ""
        listings.append(listing(row, snippet, match))
    return listings


def _tag(owner: str) -> str:
    """A term that narrows a search to one owner inside the index. No word has an underscore."""
    return "_" + hashlib.sha256(ascii(owner).encode()).hexdigest()[:8]
