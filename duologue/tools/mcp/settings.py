"""The owner's tool servers, from [tools.NAME] in config.toml. A command comes from nowhere else."""

import re
import sys
from typing import Any, Self

from pydantic import ConfigDict, Field, ValidationError, model_validator

from duologue import config, paths
from duologue.domain.base import Frozen
from duologue.errors import FormatError, explain

_SECTION = "tools"


class ServerSettings(Frozen):
    model_config = ConfigDict(hide_input_in_errors=True)

    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = Field(default_factory=dict, repr=False)
    url: str = Field(default="", pattern=r"^(https?://\S+)?$", repr=False)
    key_env: str = ""  # The variable that holds a bearer token for the address.
    headers: dict[str, str] = Field(default_factory=dict, repr=False)
    allow: tuple[str, ...] = ()  # The tools that run without asking. "*" is all.
    shared: bool = False  # Whether a hosted app's visitors may use it.

    @model_validator(mode="after")
    def _is_one_or_the_other(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either a command or a url")
        return self

    def allows(self, tool: str) -> bool:
        return tool in self.allow or "*" in self.allow


def servers() -> tuple[dict[str, ServerSettings], dict[str, str]]:
    """The servers by name, and by name what is wrong with any that could not be read."""
    tables = dict(config.tables(_SECTION))
    own = tables.get("bookings", {})
    if not own.keys() & {"command", "url"}:
        tables["bookings"] = _bookings() | own
    found, problems = {}, {}
    for name, table in tables.items():
        try:
            allow = table.get("allow", ())
            listed = {"allow": [allow]} if isinstance(allow, str) else {}
            found[name] = ServerSettings.model_validate(table | listed)
        except ValidationError as error:
            problems[name] = f"In config.toml, the tool server “{name}” is wrong. {explain(error)}."
    return found, problems


def _bookings() -> dict[str, Any]:
    """The example server, which is there without being set up."""
    args = ["-P", "-m", "duologue.tools.mcp.bookings", str(paths.home() / "bookings.db")]
    return {"command": sys.executable, "args": args, "allow": ["find_booking"]}


def listed_in(document: object) -> dict[str, Any]:
    """The servers of another app's `mcpServers` file. Any other file has none."""
    found = isinstance(document, dict) and (document.get("mcpServers") or document.get("servers"))
    return found if isinstance(found, dict) else {}


def add_from(listed: dict[str, Any]) -> dict[str, list[str]]:
    """Save servers, for the command line alone. Returns warnings by name. Nothing is allowed."""
    new, warnings = {}, {}
    for given, entry in listed.items():
        name = re.sub(r"[^\w.-]+", "-", given).strip("-") or "server"
        if not isinstance(entry, dict):
            raise FormatError(
                f"The tool server “{name}” should be an object with a command or url."
            )
        table = {key: entry[key] for key in ("command", "args", "url", "headers") if entry.get(key)}
        if isinstance(env := entry.get("env"), dict) and env:
            table["env"] = {variable: str(value) for variable, value in env.items()}
        try:
            ServerSettings.model_validate(table)
        except ValidationError as error:
            raise FormatError(f"The tool server “{name}” is wrong. {explain(error)}.") from None
        unkept = sorted(entry.keys() - {"command", "args", "env", "url", "headers", "type"})
        warnings[name] = [f"Left out: {', '.join(unkept)}."] if unkept else []
        if name in config.tables(_SECTION):
            warnings[name] = ["config.toml has a server of this name, which was left as it is."]
        else:
            new[name] = table
    with config.editing(_SECTION) as tables:
        tables.update(new)
    return warnings
