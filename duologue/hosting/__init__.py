"""Serving other people: who is the owner, who may enter, and what a visitor may use."""
