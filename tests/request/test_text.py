"""Token counts."""

import base64
import subprocess
import sys

import pytest
from tiktoken_ext.openai_public import o200k_base

from duologue.request import tokens, vocabulary


def test_the_vocabulary_and_pattern_are_tiktokens_own(tmp_path, monkeypatch):
    """Its cache is given the shipped ranks, whose hash it checks."""
    cached = tmp_path / "fb374d419588a4632f3f557e76b4b70aebbca790"
    ranks = sorted(vocabulary.ranks().items(), key=lambda pair: pair[1])
    cached.write_bytes(b"".join(b"%s %d\n" % (base64.b64encode(t), n) for t, n in ranks))
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr("tiktoken.load.read_file", lambda url: pytest.fail("It is not the same."))
    theirs = o200k_base()
    assert dict(ranks) == theirs["mergeable_ranks"]
    assert theirs["pat_str"] == vocabulary.PATTERN


@pytest.fixture(scope="module")
def whole():
    loaded = vocabulary.Vocabulary()
    loaded.count("x" * 999)
    return loaded


@pytest.mark.parametrize(
    "text",
    [
        "",
        "Isn't it 12345?\n\n  Yes.",
        "北京的天气 😀 مرحبا",
        "<|endoftext|> unpronounceably\r\n",
        "\ud83d",
    ],
)
def test_looking_up_a_few_tokens_counts_as_loading_them_all_does(text, whole):
    assert vocabulary.Vocabulary().count(text) == whole.count(text)


def test_counting_needs_no_network_and_no_temporary_folder():
    code = (
        "import socket, tempfile; socket.socket = tempfile.gettempdir = None; "
        "from duologue.request import tokens; print(tokens.count('Hello world <|endoftext|>'))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "9\n", done.stderr


def test_a_million_spaces_can_be_counted():
    assert 1000 < tokens.count(" " * 1_000_000) < 100_000
