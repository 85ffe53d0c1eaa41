"""Everything that is kept: in SQLite by default, or in PostgreSQL, with an owner on every row."""

from duologue.store.database import Database, Store
from duologue.store.documents import Document, Summary
from duologue.store.ledger import LedgerRow, Totals
from duologue.store.search import Listing

__all__ = ["Database", "Document", "LedgerRow", "Listing", "Store", "Summary", "Totals"]
