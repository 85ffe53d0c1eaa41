"""Macros, lorebooks and token counts."""

import gzip
import os
import subprocess
import sys

import pytest

from duologue.domain import macros
from duologue.domain.lorebook import Lorebook, LoreEntry
from duologue.errors import DuologueError
from duologue.request import lore, tokens


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("{{Char}}, <BOT>, <char>", "Cat, Cat, Cat"),
        ("{{ user }} and <USER>", "{{char}} and {{char}}"),  # One pass: a name is not expanded.
        ("a{{// hidden}}{{comment: x}}{{hidden_key:y}}b", "ab"),
        ("{{reverse:abc}} {{roll:d1}} {{random:a\\,b}} {{pick::x::x}}", "cba 1 a,b x"),
        ("{{time}} {{ .System }} {{roll:d0}} <CHR>", "{{time}} {{ .System }} {{roll:d0}} <CHR>"),
    ],
)
def test_macros(text, expanded):
    assert macros.expand(text, char="Cat", user="{{char}}") == expanded


def test_random_follows_the_seed_and_pick_does_not():
    def outcomes(macro):
        return {macros.expand(macro, char="Cat", user="U", seed=str(n)) for n in range(30)}

    assert outcomes("{{random:a,b}}") == {"a", "b"}
    assert len(outcomes("{{pick:a,b}}")) == 1


BOOK = (
    LoreEntry(content="Always.", constant=True, order=2),
    LoreEntry(content="The tower has a moat.", keys=("Tower",), order=1, priority=5),
    LoreEntry(content="Both.", keys=("tower",), also=("stair",)),
    LoreEntry(content="Exact.", keys=("ROPE",), case_sensitive=True),
    LoreEntry(content="Pattern.", keys=("/dra(g|k)ons?/i", "/(/")),
    LoreEntry(content="Wet.", keys=("moat",)),
    LoreEntry(content="Slow.", keys=("/(x|xx)+y/",)),
)


@pytest.mark.parametrize(
    ("recent", "options", "called"),
    [
        ("a rope", {}, (0,)),
        ("the TOWER", {}, (1, 0)),
        ("tower stair, ROPE, Drakon", {}, (2, 3, 4, 1, 0)),
        ("tower", {"recursive": True}, (5, 1, 0)),
        ("tower", {"token_budget": 12}, (1,)),
        ("x" * 200, {}, (0,)),
    ],
)
def test_lorebook_entries_are_called_up_by_their_keys(recent, options, called):
    assert lore.select(Lorebook(entries=BOOK, **options), recent, 1000) == called


def test_the_vocabulary_passes_tiktokens_own_check_with_no_download():
    code = (
        "import os, requests; requests.get = None; from duologue.request import tokens; "
        "print(tokens.count('Hello world <|endoftext|>'), os.environ['TIKTOKEN_CACHE_DIR'])"
    )
    env = os.environ | {"TIKTOKEN_CACHE_DIR": "mine"}
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=env)
    assert done.stdout.split() == ["9", "mine"], done.stderr


def test_a_damaged_vocabulary_is_refused(tmp_path):
    (tmp_path / "bad.gz").write_bytes(gzip.compress(b"IQ== 0\n"))
    with pytest.raises(DuologueError, match="damaged"):
        tokens.read_vocabulary(tmp_path / "bad.gz")


def test_a_million_spaces_can_be_counted():
    assert 1000 < tokens.count(" " * 1_000_000) < 100_000
