"""Conversations as trees, their search index, the usage ledger, documents and preferences."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def conversation() -> sa.Column[int]:
    target = sa.ForeignKey("conversations.number", ondelete="CASCADE")
    return sa.Column("conversation", KEY, target, nullable=False)


def upgrade() -> None:
    create_conversations()
    create_search()
    create_usage()
    op.create_table(
        "documents",
        *required(sa.Text, "owner", "kind", "id"),
        *required(sa.Integer, "version"),
        *required(sa.Text, "name"),
        *required(sa.Double, "created"),
        *required(sa.Text, "body"),
        sa.PrimaryKeyConstraint("owner", "kind", "id", "version"),
    )
    op.create_table(
        "preferences",
        *required(sa.Text, "owner", "name", "value"),
        sa.PrimaryKeyConstraint("owner", "name"),
    )


def create_conversations() -> None:
    op.create_table(
        "conversations",
        sa.Column("number", KEY, primary_key=True),
        *required(sa.Text, "owner", "id", "kind", "title"),
        sa.Column("tip", sa.Text),
        *required(sa.Double, "updated"),
        *required(sa.BigInteger, "revision"),
        sa.UniqueConstraint("owner", "id", name="conversations_by_id"),
    )
    op.create_index("conversations_by_time", "conversations", ["owner", "updated", "number"])
    for table, name in (("fields", "name"), ("prompts", "fingerprint")):
        op.create_table(
            table,
            *required(sa.Text, "owner"),
            conversation(),
            *required(sa.Text, name, "body"),
            sa.PrimaryKeyConstraint("conversation", name),
        )
    op.create_table(
        "messages",
        sa.Column("number", KEY, primary_key=True),
        *required(sa.Text, "owner"),
        conversation(),
        *required(sa.Text, "id"),
        sa.Column("parent", sa.Text),
        *required(sa.Boolean, "pinned"),
        *required(sa.Text, "body"),
        sa.UniqueConstraint("conversation", "id", name="messages_by_id"),
    )


def create_search() -> None:
    op.create_table(
        "passages",
        sa.Column("number", KEY, primary_key=True),
        *required(sa.Text, "owner"),
        conversation(),
        *required(sa.Text, "message", "terms"),
    )
    op.create_index("passages_by_message", "passages", ["conversation", "message"])
    if op.get_bind().dialect.name == "postgresql":
        op.execute(
            "CREATE INDEX passage_index ON passages"
            " USING gin (array_to_tsvector(string_to_array(terms, ' ')))"
        )
        return
    op.execute(
        "CREATE VIRTUAL TABLE passage_index USING fts5(terms, content=passages,"
        " content_rowid=number, tokenize=\"ascii tokenchars '_'\", prefix='1 2 3',"
        " detail=none, columnsize=0)"
    )
    op.execute(
        "CREATE TRIGGER passage_added AFTER INSERT ON passages BEGIN"
        " INSERT INTO passage_index(rowid, terms) VALUES (new.number, new.terms); END"
    )
    op.execute(
        "CREATE TRIGGER passage_removed AFTER DELETE ON passages BEGIN"
        " INSERT INTO passage_index(passage_index, rowid, terms)"
        " VALUES ('delete', old.number, old.terms); END"
    )


def create_usage() -> None:
    op.create_table(
        "ledger",
        *required(sa.Text, "owner", "id"),
        sa.Column("conversation", KEY, sa.ForeignKey("conversations.number")),
        *required(sa.Text, "kind", "name", "model"),
        *required(sa.Double, "created"),
        *required(sa.Integer, "input_tokens", "output_tokens", "cached_tokens", "reasoning_tokens"),
        *required(sa.Boolean, "estimated"),
        sa.Column("cost", sa.Double),
        *required(sa.Boolean, "imported"),
        sa.PrimaryKeyConstraint("owner", "id"),
    )
    totalled = ["input_tokens", "output_tokens", "estimated", "cost"]
    op.create_index("ledger_by_conversation", "ledger", ["conversation", *totalled])
    op.create_table(
        "charges",
        *required(sa.Text, "owner", "day"),
        *required(sa.BigInteger, "tokens"),
        sa.PrimaryKeyConstraint("owner", "day"),
    )
