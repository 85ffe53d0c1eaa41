"""Which connections one person may use, and with which keys."""

import os
from collections.abc import Mapping
from typing import Literal, NamedTuple

from pydantic import ValidationError

from duologue import config
from duologue.domain.connection import OPENAI_URL, Connection, Kind
from duologue.errors import FormatError, ProviderError, explain

_NAMING = "Name a model as provider:name, such as ollama:llama3.2, or add a connection in Settings."

KeySource = Literal["typed", "variable", "saved", "none"]


class Standard(NamedTuple):
    """A connection that is there without being added, and the variables that set it up."""

    url: str = ""
    key: str = ""
    models: str = ""


STANDARD: dict[Kind, Standard] = {
    "ollama": Standard("OLLAMA_HOST", "OLLAMA_API_KEY"),
    "openai": Standard("OPENAI_BASE_URL", "OPENAI_API_KEY"),
    "azure": Standard("AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", "AZURE_OPENAI_DEPLOYMENT"),
    "zhipu": Standard("ZAI_BASE_URL", "ZAI_API_KEY"),
    "bedrock": Standard(),
    "bedrock-agent": Standard(),
}


class Entry(NamedTuple):
    """A connection as one person has it."""

    connection: Connection  # With the key that this person's requests carry.
    added: bool  # It is in config.toml.
    key_source: KeySource
    key_variable: str
    in_use: bool  # The user has set it up, so it may be asked for its models unprompted.

    @property
    def lacks_key(self) -> bool:
        return self.connection.needs_key and not self.connection.key

    @property
    def host_pays(self) -> bool:
        return self.key_source in ("variable", "saved") or self.connection.on_aws


class Access:
    def __init__(self, secrets: Mapping[str, str], *, paid: bool) -> None:
        self._secrets = secrets
        self._paid = paid
        self._typed: dict[tuple[str, str], str] = {}  # By name and address.

    def entries(self) -> tuple[list[Entry], list[str]]:
        """Every connection that can be read, and what is wrong with the others."""
        added, problems = config.connections()
        entries = []
        for name in dict.fromkeys([*STANDARD, *added]):
            try:
                if name in added or name != "azure" or self._variable(STANDARD["azure"].url):
                    entries.append(self._entry(name, added, []))
            except ProviderError as error:
                problems.append(str(error))
        return entries, list(dict.fromkeys(problems))

    def entry(self, name: str) -> Entry:
        return self._entry(name, *config.connections())

    def set_key(self, connection: Connection, key: str) -> None:
        try:
            self._typed[connection.name, connection.url] = connection.but(key=key).key
        except ValidationError as error:
            raise FormatError(f"That cannot be used as a {explain(error)}.") from None

    def _entry(self, name: str, added: dict[str, Connection], problems: list[str]) -> Entry:
        if name in added:
            return self.with_key(added[name])
        if broken := [problem for problem in problems if f"“{name}”" in problem.lower()]:
            raise ProviderError("setup", broken[0])
        kind = next((kind for kind in STANDARD if kind == name), None)
        if kind is None:
            advice = problems[0] if problems else _NAMING
            raise ProviderError("setup", f"There is no connection called “{name[:64]}”. {advice}")
        return self._standard(kind)

    def _standard(self, kind: Kind) -> Entry:
        variables = STANDARD[kind]
        url = self._variable(variables.url)
        try:
            connection = Connection.model_validate(
                {
                    "name": kind,
                    "kind": kind,
                    "url": url or (OPENAI_URL if kind == "openai" else ""),
                    "models": self._variable(variables.models),
                }
            )
        except ValidationError as error:
            cause = f"is wrong: {explain(error).removeprefix('url: ')}" if url else "is not set"
            advice = "Set it, or add the connection in Settings."
            raise ProviderError("setup", f"{variables.url} {cause}. {advice}") from None
        # OLLAMA_API_KEY is for ollama.com and other remote servers; a local one takes no key.
        keyless = kind == "ollama" and connection.on_this_machine
        entry = self.with_key(connection, "" if keyless else variables.key)
        in_use = kind == "ollama" or bool(url or entry.connection.key)
        return entry._replace(added=False, in_use=in_use)

    def with_key(self, connection: Connection, variable: str = "") -> Entry:
        """A typed key comes first, then one in a variable, then a saved one."""
        variable = variable or connection.key_env
        source: KeySource = "typed"
        try:
            key = self._typed.get((connection.name, connection.url), "")
            if not key and self._paid:
                source, key = "variable", self._variable(variable)
                if not key:
                    source, key = "saved", connection.key or config.saved_key(connection)
            connection = connection.but(key=key) if key != connection.key else connection
        except FormatError as error:
            raise ProviderError("setup", str(error)) from None
        except ValidationError as error:
            raise ProviderError("key", f"“{connection.name}” has a bad {explain(error)}.") from None
        return Entry(connection, True, source if key else "none", variable, True)

    def _variable(self, name: str) -> str:
        return name and str(os.environ.get(name) or self._secrets.get(name) or "").strip()
