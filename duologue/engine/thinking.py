"""Telling a model's thinking from its answer when both come as text, marked by <think> tags."""

import re

_TAG = re.compile(r"<(/?)think(?:ing)?>", re.IGNORECASE)
_TAGS = ("<thinking>", "</thinking>")
# A tag that is only being talked about stands in a sentence, as in: put it in <think> tags.
_BEFORE_MENTION = re.compile(r"(?:\S |[`\"'“‘(])\Z")
_AFTER_MENTION = re.compile(
    r"[`\"'”’),]|\.(?!\S)| (?:tag|block|token|element|section|and |or |is )"
)
_LOOKAHEAD = 8


class Splitter:
    """Takes a reply chunk by chunk. A tag may be split, never closed, or never opened."""

    def __init__(self) -> None:
        self.text = ""
        self.reasoning = ""
        self.tagged = False  # Whether any tag was taken out.
        self.unopened = False  # Whether thinking came with no opening tag.
        self._thinking = False
        self._code_from: int | None = None  # Where in `text` an opening tag stood in code.
        self._held = ""

    def feed(self, chunk: str, *, last: bool = False) -> None:
        rest, at = self._held + chunk, 0
        for tag in _TAG.finditer(rest):
            self._take(rest[at : tag.start()])
            in_sentence = _BEFORE_MENTION.search(
                (self.reasoning if self._thinking else self.text)[-2:]
            )
            if in_sentence and not last and len(rest) < tag.end() + _LOOKAHEAD:
                self._held = rest[tag.start() :]
                return
            if in_sentence and _AFTER_MENTION.match(rest, tag.end()):
                self._take(tag[0])
            else:
                self._tag(tag[0], closing=bool(tag[1]))
            at = tag.end()
        start = rest.rfind("<", at)
        if last or start < 0 or not any(tag.startswith(rest[start:].lower()) for tag in _TAGS):
            start = len(rest)
        self._take(rest[at:start])
        self._held = rest[start:]

    def finish(self) -> None:
        """Release what was held back in case it was a tag."""
        self.feed("", last=True)

    def _take(self, piece: str) -> None:
        if self._thinking:
            self.reasoning += piece
        else:
            self.text += piece if self.text or not self.tagged else piece.lstrip()

    def _tag(self, tag: str, *, closing: bool) -> None:
        text = self.text
        if self._thinking:
            self._thinking = not closing
        elif closing and self._code_from is not None and text.find("`", self._code_from) < 0:
            self.text += tag
        elif closing:
            self.unopened = self.unopened or not self.tagged
            self.reasoning += text
            self.text, self.tagged, self._code_from = "", True, None
        elif text.count("```") % 2 or (text.endswith("`") and text.count("`") % 2):
            self._code_from = len(text)
            self.text += tag
        else:
            self._thinking = self.tagged = True
            self.text = text.lstrip()
