"""YAML, in which every value is text: `greeting: No` is a word, and no tag builds an object."""

import re
from typing import Any

import yaml

from duologue.errors import FormatError
from duologue.formats import limits
from duologue.formats.text.json_text import TOO_DEEP, tidy


class _Loader(yaml.BaseLoader):
    def compose_node(self, parent: Any, index: Any) -> Any:
        # A few aliases of lists can stand for gigabytes.
        alias = self.check_event(yaml.AliasEvent)
        node = super().compose_node(parent, index)
        if alias and not isinstance(node, yaml.ScalarNode):
            raise FormatError("It repeats a list or a table by an alias (*). Write that out.")
        return node

    def construct_scalar(self, node: Any) -> Any:
        return None if not node.style and node.value in ("", "~", "null") else node.value


def loads(text: str) -> Any:
    limits.check_size(len(text), limits.YAML, "As YAML, it")
    try:
        return tidy(yaml.load(text, _Loader))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise FormatError(f"It is not valid YAML{place}: {cause}.") from None
    except RecursionError:
        raise FormatError(TOO_DEEP) from None


def front_matter(text: str) -> tuple[dict[str, Any], str]:
    """The header between two `---` lines, if the text starts with one, and all that follows."""
    parts = re.match(
        r"---[ \t]*+\n((?:#.*+\n|\n)*+[\w-]++:.*+\n(?:.*+\n)*?)---[ \t]*+(?:\n|$)", text
    )
    if not parts:
        return {}, text
    try:
        header = loads(parts[1])
    except FormatError:  # Agents' headers are often typed with a bare colon in a value.
        header = dict(re.findall(r"(?m)^([\w-]++):[ \t]*+(.*)", parts[1]))
    return (header, text[parts.end() :]) if isinstance(header, dict) else ({}, text)
