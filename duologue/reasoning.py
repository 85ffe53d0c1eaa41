"""Telling a model's thinking from its answer when both come as text, marked by <think> tags."""

import re

_TAG = re.compile(r"<(/?)think(?:ing)?>", re.IGNORECASE)
_TAGS = ("<thinking>", "</thinking>")


class Splitter:
    """Takes a reply chunk by chunk. A tag may be split, never closed, or never opened."""

    def __init__(self) -> None:
        self.text = ""
        self.reasoning = ""
        self.tagged = False  # Whether any tag was taken out.
        self.unopened = False  # Whether thinking came with no opening tag.
        self._thinking = False
        self._quoted = False  # An opening tag stood in code, so its closing tag is code too.
        self._held = ""

    def feed(self, chunk: str) -> None:
        rest = self._held + chunk
        at = 0
        for tag in _TAG.finditer(rest):
            self._take(rest[at : tag.start()])
            self._tag(tag[0], closing=bool(tag[1]))
            at = tag.end()
        start = rest.rfind("<", at)
        if start < 0 or not any(tag.startswith(rest[start:].lower()) for tag in _TAGS):
            start = len(rest)
        self._take(rest[at:start])
        self._held = rest[start:]

    def finish(self) -> None:
        """Release what looked like the start of a tag."""
        self._take(self._held)
        self._held = ""

    def _take(self, piece: str) -> None:
        if self._thinking:
            self.reasoning += piece
        else:
            self.text += piece if self.text or not self.tagged else piece.lstrip()

    def _tag(self, tag: str, *, closing: bool) -> None:
        in_span = self.text.endswith("`") and self.text.count("`") % 2 == 1
        if self._thinking:
            self._thinking = not closing
        elif in_span or (self._quoted if closing else self.text.count("```") % 2 == 1):
            self._quoted = not closing
            self.text += tag
        elif closing:
            self.unopened = not self.tagged
            self.reasoning += self.text
            self.text, self.tagged = "", True
        else:
            self._thinking = self.tagged = True
            self.text = self.text.lstrip()
