"""Transactions, and the few things that SQLite and PostgreSQL each do in their own way."""
