"""Showing other people's text in Streamlit's Markdown without it being changed or dropped.

Streamlit adds maths, colours, icons, emoji codes and arrows to Markdown, and fetches images. All
of this is for display alone. It is cosmetic: the Content-Security-Policy is what stops a fetch.
"""

import re
from functools import lru_cache

_JOINER = "\u2060"  # Invisible. It breaks up patterns that Streamlit finds after unescaping.
_CODES = r"(?P<code>:)(?=[\w+/-]{1,80}:)|(?<!\S)(?P<arrow>)(?=(?:<->|->|<-|--|>=|<=|~=)(?!\S))"
_LINK = r"(?P<link>@|:(?=//)|(?<=[wW]{3})\.)"
_LITERAL = re.compile(rf"{_LINK}|{_CODES}|[!-/:-@\[-`{{-~]")

_PROSE = re.compile(
    r"(?P<keep>(?<!`)(?P<ticks>`{1,9})(?!`)(?:[^\n]|\n(?!\n)){1,2000}?(?<!`)(?P=ticks)(?!`)"
    r"|<https?://[^\s<>]{1,2000}>|https?://[^\s<>`$!\[\]]+|^[ :-]*+\|[ |:-]*+$)"
    r"|\\\[(?P<display>.{1,4000}?)\\\]|\$\$(?P<dollars>[^$]{1,4000})\$\$"
    r"|\\\((?P<inline>[^\n]{1,1000}?)\\\)"
    r"|(?<![\w$])\$(?P<maybe>[^$\n`]{1,1000})(?<![/:])\$(?![\w{$])"
    r"|(?P<escaped>\\[^\n])"
    rf"|{_CODES}"
    r"|(?P<special>[$<]|(?<=!)\[|(?<!~)~(?!~)|(?<=\d)\*(?=\d)|:(?=[^\W_]|:))"
    r"|(?P<newline>(?<=\S)\n(?=[^\n]))",
    re.DOTALL | re.MULTILINE,
)
_WORDS = re.compile(r"(?<![\w\\])[^\W\d_]{2,}\s|[^\x00-\u2fff]")
_MATHS = re.compile(r"\\[a-zA-Z]|[\^=]|_\{")
_MAY_HOLD_CODE = re.compile(r"```|~~~|^(?: {4}|\t)", re.MULTILINE)
_FENCE = re.compile(r"\s*(`{3,}|~{3,})(.*)")
_NEW_BLOCK = re.compile(r"[^\s\d*+|-]|\*\*")
_REFERENCE = re.compile(r"^\[[^\]\n]{1,200}\]:", re.MULTILINE)
_BLOCK = 1000


def plain(text: str) -> str:
    """Text for a label, caption or alert, to be shown exactly as it is, on one line."""

    def escape(match: re.Match[str]) -> str:
        return _unjoin(match) or _JOINER * bool(match["link"]) + "\\" + match[0]

    return _LITERAL.sub(escape, " ".join(text.split()))


@lru_cache(maxsize=512)
def markdown(text: str) -> str:
    """A model's Markdown. Code and maths render; prices, images and Streamlit's codes do not."""
    if not _MAY_HOLD_CODE.search(text):
        return _PROSE.sub(_rewrite, text)
    from markdown_it import MarkdownIt

    lines = re.split(r"\r\n?|\n", text)
    parts, at = [], 0
    for token in MarkdownIt("commonmark", {"html": False}).disable("inline").parse(text):
        if token.type in ("fence", "code_block") and token.map:
            start, end = token.map
            if start > at:
                parts.append(_PROSE.sub(_rewrite, "\n".join(lines[at:start])))
            if token.info.strip().lower().startswith("mermaid"):  # A diagram can fetch images.
                lines[start] = lines[start].replace(token.info, "text")
            parts.append("\n".join(lines[start:end]))
            at = end
    return "\n".join([*parts, _PROSE.sub(_rewrite, "\n".join(lines[at:]))])


def blocks(text: str) -> list[str]:
    """A reply as Markdown, cut between paragraphs so that only its last part is ever redrawn."""
    if len(text) <= _BLOCK or _REFERENCE.search(text):
        return [markdown(text)]
    found: list[list[str]] = [[]]
    size, fence, maths, blank = 0, "", False, False
    for line in text.split("\n"):
        if size > _BLOCK and blank and not fence and not maths and _NEW_BLOCK.match(line):
            found.append([])
            size = 0
        if mark := _FENCE.match(line):
            closes = mark[1].startswith(fence) and not mark[2].strip()
            fence = ("" if closes else fence) if fence else mark[1]
        elif not fence and line.strip() in ("$$", "\\[", "\\]"):
            maths = not maths
        found[-1].append(line)
        size, blank = size + len(line), not line.strip()
    return [markdown("\n".join(lines)) for lines in found]


def _unjoin(match: re.Match[str]) -> str:
    if match["code"]:
        return "\\:" + _JOINER
    return _JOINER if match["arrow"] is not None else ""


def _rewrite(match: re.Match[str]) -> str:
    if match["keep"] or match["escaped"]:
        return match[0]
    if match["newline"]:
        return "  \n"
    if match["inline"]:
        return f"${match['inline'].strip()}$"
    formula = match["display"] or match["dollars"] or match["maybe"]
    if not formula:
        return _unjoin(match) or "\\" + match[0]

    padded = formula != formula.strip() and (match["maybe"] or _WORDS.search(formula))
    bracketed = match["display"] and formula.isalnum()  # An escaped [1], as in a citation.
    wordy = "\n" not in formula and (padded or bracketed or _WORDS.search(formula))
    if wordy and not _MATHS.search(formula):
        edge = "\\$" * (1 if match["maybe"] else 2)
        start, end = ("\\[", "\\]") if match["display"] else (edge, edge)
        return start + _PROSE.sub(_rewrite, formula) + end
    if match["maybe"]:
        return f"${formula.strip()}$"
    line = match.string[match.string.rfind("\n", 0, match.start()) + 1 : match.start()]
    if line.strip():
        return f"${' '.join(formula.split())}$"
    return f"$$\n{line}{formula.strip()}\n{line}$$\n"
