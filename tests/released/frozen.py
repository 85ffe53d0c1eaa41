"""The files of release 0.1.0, and what they are known to hold. See the README beside them."""

import json
from pathlib import Path

FOLDER = Path(__file__).with_name("v0_1_0")
DOWNLOADS = FOLDER / "downloads"


def _expected(name):
    text = (FOLDER / "expected" / f"{name}.json").read_bytes()
    return json.loads(text, object_hook=_without_second_copy)


def _without_second_copy(table):
    """The release kept a whole card in `extra`. The fields that its persona holds are dropped."""
    if table.keys() != {"spec", "spec_version", "data"}:
        return table
    data = table["data"]
    kept = {key: data[key] for key in ("creator", "character_version", "group_only_greetings")}
    kept["extensions"] = {"unknown_tool": data["extensions"]["unknown_tool"]}
    kept["character_book"] = data["character_book"] | {"entries": []}
    return table | {"data": kept}


CONVERSATIONS = _expected("conversations")
SENT = _expected("sent")
NEXT_REQUESTS = _expected("next_requests")
LIBRARY = _expected("library")
RUNS = _expected("runs")
USAGE = _expected("usage")

IDS = {name: conversation["id"] for name, conversation in CONVERSATIONS.items()}


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def like(known, actual):
    """`actual` without the keys that `known` lacks, since a later release may add some."""
    if isinstance(known, dict) and isinstance(actual, dict):
        return {key: like(known[key], value) for key, value in actual.items() if key in known}
    if isinstance(known, list) and isinstance(actual, list) and len(known) == len(actual):
        return list(map(like, known, actual))
    return actual
