"""Duologue's own scenario file."""

from typing import Any

from duologue.domain.scenario import Scenario
from duologue.formats.text import toml_text

TITLE = "Duologue scenario"


def matches(table: dict[str, Any]) -> bool:
    own_keys = {"a", "b", "cast", "premise", "opening"}
    return "system" not in table and not own_keys.isdisjoint(table)


def loads(text: str) -> Scenario:
    return toml_text.loads(text, Scenario)


def dumps(scenario: Scenario) -> str:
    return toml_text.dumps(scenario)
