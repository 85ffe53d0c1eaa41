"""Showing other people's text in a Streamlit label without it being read as Markdown."""

import re

_JOINER = "\u2060"  # Invisible. It breaks up patterns that Streamlit finds after unescaping.
_CODES = r"(?P<code>:)(?=[\w+/-]{1,80}:)|(?<!\S)(?P<arrow>)(?=(?:<->|->|<-|--|>=|<=|~=)(?!\S))"
_LINK = r"(?P<link>@|:(?=//)|(?<=[wW]{3})\.)"
_LITERAL = re.compile(rf"{_LINK}|{_CODES}|[!-/:-@\[-`{{-~]")


def plain(text: str) -> str:
    """Text for a label, caption or alert, to be shown exactly as it is, on one line."""
    return _LITERAL.sub(_escape, " ".join(text.split()))


def _escape(match: re.Match[str]) -> str:
    if match["code"]:
        return f"\\:{_JOINER}"
    if match["arrow"] is not None:
        return _JOINER
    return f"{_JOINER}\\{match[0]}" if match["link"] else f"\\{match[0]}"
