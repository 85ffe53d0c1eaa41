"""Blobs; pinned conversations, and those of experiments; summaries of documents; tokens and
counters; a search index that holds no words.
"""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

KEY = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def required(kind: Any, *names: str, default: Any = None) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False, server_default=default) for name in names]


def upgrade() -> None:
    create_blobs()
    extend_conversations()
    extend_documents()
    create_access()
    rebuild_search()
    op.create_index("ledger_by_time", "ledger", ["owner", "created"])
    op.add_column("ledger", *required(sa.Integer, "cache_write_tokens", default="0"))


def create_blobs() -> None:
    op.create_table(
        "blobs",
        *required(sa.Text, "owner", "key", "part"),
        *required(sa.LargeBinary, "data"),
        sa.PrimaryKeyConstraint("owner", "key", "part"),
    )
    op.create_table(
        "uploads",
        *required(sa.Text, "owner", "blob"),
        *required(sa.Double, "created"),
        sa.PrimaryKeyConstraint("owner", "blob"),
    )
    op.create_table(
        "message_blobs",
        *required(sa.Text, "owner"),
        *required(KEY, "conversation"),
        *required(sa.Text, "message", "blob"),
        sa.ForeignKeyConstraint(["conversation"], ["conversations.number"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("conversation", "message", "blob"),
    )
    op.create_table(
        "document_blobs",
        *required(sa.Text, "owner", "kind", "id", "blob"),
        sa.PrimaryKeyConstraint("owner", "kind", "id", "blob"),
    )
    for table in ("message_blobs", "document_blobs"):
        op.create_index(f"{table}_by_blob", table, ["owner", "blob"])


def create_access() -> None:
    op.create_table(
        "tokens",
        *required(sa.Text, "owner", "id", "digest", "body"),
        sa.PrimaryKeyConstraint("owner", "id"),
    )
    op.create_index("tokens_by_digest", "tokens", ["digest"], unique=True)
    op.create_table(
        "sign_outs", *required(sa.Text, "owner", "login"), sa.PrimaryKeyConstraint("owner", "login")
    )
    op.create_table(
        "counters",
        *required(sa.Text, "owner", "name", "period"),
        *required(sa.BigInteger, "amount"),
        sa.PrimaryKeyConstraint("owner", "name"),
    )
    op.execute(
        "INSERT INTO counters (owner, name, period, amount)"
        " SELECT owner, 'allowance', day || ' 00:00', tokens FROM charges"
        " WHERE day = (SELECT max(day) FROM charges)"
    )
    op.drop_table("charges")


def rebuild_search() -> None:
    op.create_table(
        "unindexed",
        *required(sa.Text, "owner"),
        *required(KEY, "conversation"),
        *required(sa.Text, "message"),
        sa.ForeignKeyConstraint(["conversation"], ["conversations.number"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("conversation", "message"),
    )
    if op.get_bind().dialect.name != "sqlite":
        return
    for statement in (
        "DROP TRIGGER passage_added",
        "DROP TRIGGER passage_removed",
        "DROP TABLE passage_index",
        "CREATE VIRTUAL TABLE passage_index USING fts5(keys, content='', tokenize=ascii,"
        " detail=none, columnsize=0)",
        "INSERT INTO passage_index(rowid, keys) SELECT number, index_keys(terms) FROM passages",
    ):
        op.execute(statement)


def extend_conversations() -> None:
    for column in (
        *required(sa.Text, "personas", default="[]"),
        *required(sa.Boolean, "pinned", default=sa.false()),
        *required(sa.Text, "experiment", default=""),
    ):
        op.add_column("conversations", column)
    op.drop_index("conversations_by_time")
    by_time = ["owner", "experiment", "updated", "number"]
    op.create_index("conversations_by_time", "conversations", by_time)
    op.create_index("conversations_by_pin", "conversations", ["pinned", *by_time])

    db = op.get_bind()
    casts = sa.text("SELECT conversation, body FROM fields WHERE name = 'speakers'")
    found = db.execute(casts.execution_options(yield_per=100))
    if rows := [{"number": number, "names": names(body)} for number, body in found]:
        fill = "UPDATE conversations SET personas = :names WHERE number = :number"
        db.execute(sa.text(fill), rows)


def names(speakers: str) -> str:
    try:
        return json.dumps([speaker["persona"]["name"] for speaker in json.loads(speakers).values()])
    except (ValueError, LookupError, TypeError, AttributeError):
        return "[]"  # One damaged conversation must not keep the rest from opening.


def extend_documents() -> None:
    """Made anew, since SQLite reads through a long body to reach a column that follows it."""
    op.create_table(
        "new_documents",
        *required(sa.Text, "owner", "kind", "id"),
        *required(sa.Integer, "version"),
        *required(sa.Text, "name"),
        *required(sa.Double, "created"),
        sa.Column("summary", sa.Text),
        *required(sa.Text, "body"),
        sa.PrimaryKeyConstraint("owner", "kind", "id", "version", name="documents_by_id"),
    )
    kept = "owner, kind, id, version, name, created, body"
    op.execute(f"INSERT INTO new_documents ({kept}) SELECT {kept} FROM documents")
    op.drop_table("documents")
    op.rename_table("new_documents", "documents")
    op.create_index("documents_by_time", "documents", ["owner", "kind", "created"])
