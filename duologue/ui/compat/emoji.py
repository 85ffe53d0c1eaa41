"""Streamlit's own test of an emoji, which is the one that decides what it takes as an icon."""

from streamlit.string_util import is_emoji

__all__ = ["is_emoji"]
