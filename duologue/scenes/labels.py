"""Speakers' labels in a reply: its own is dropped, and the other's is where the reply is cut."""

import re

from duologue.domain.persona import Persona

_DECORATION = " \t*_[#>"
_FENCE = re.compile(r"[ \t]*(```|~~~)")


class Labels:
    """Finds lines that start as a script's do: "Yoda:", "**Yoda:**" or "YODA (sighing):"."""

    def __init__(self, speaker: Persona, partner: Persona) -> None:
        own = _names(speaker, partner)
        theirs = (_names(partner, speaker) | {"user"}) - own
        self._own, self._theirs = _label(own), _label(theirs)
        self._names = own | theirs

    def trim(self, text: str, *, growing: bool = False) -> tuple[str, bool]:
        """The speaker's own words, and whether the other's lines were cut from after them.

        While the text is growing, a last line that may yet become a label is held back.
        """
        lines = text.split("\n")
        kept: list[str] = []
        in_code = spoken = False
        for number, line in enumerate(lines, 1):
            in_code ^= bool(_FENCE.match(line))
            if not in_code and self._theirs.match(line):
                return "\n".join(kept).rstrip(), True
            if growing and number == len(lines) and self._may_be_label(line):
                break
            if not spoken and (label := self._own.match(line)):
                kept, line = [], line[label.end() :]
                if not line:
                    continue
            spoken = spoken or bool(line.strip())
            kept.append(line)
        said = "\n".join(kept)
        return said.rstrip() if growing else said, False

    def _may_be_label(self, line: str) -> bool:
        start = line.partition("(")[0].strip(_DECORATION + "]:：").casefold()
        return len(line) < 120 and any(name.startswith(start) for name in self._names)


def _names(persona: Persona, beside: Persona) -> set[str]:
    """A persona's names, with a first or last name if the two speakers have none in common."""
    full = {name.casefold().strip() for name in (persona.name, persona.called)}
    names = full | {name.removeprefix("the ") for name in full}
    words = persona.name.casefold().removeprefix("the ").split()
    if not set(words) & set(beside.name.casefold().split()):
        names |= {word for word in (words[0], words[-1]) if len(word) > 2}
    return names


def _label(names: set[str]) -> re.Pattern[str]:
    choices = "|".join(map(re.escape, sorted(names))) or "(?!)"
    return re.compile(
        rf"[ \t]{{0,8}}(?:[#>]{{1,6}} )?(?P<mark>[*_]{{0,3}})\[?(?:{choices})\]?[*_]{{0,3}}"
        r"(?: \([^()]{0,80}\)[*_]{0,3})? ?[:：](?P=mark)?[ \t]*",
        re.IGNORECASE,
    )
