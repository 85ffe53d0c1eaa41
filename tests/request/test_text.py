"""Token counts."""

import gzip
import os
import subprocess
import sys

import pytest

from duologue.errors import DuologueError
from duologue.request import tokens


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
