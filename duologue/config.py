"""The user's connections, in config.toml, and the keys that they chose to save, in keys.toml.

A saved key is kept with the address that it was given for, and is not used for any other.
"""

import functools
import tempfile
import threading
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from duologue import paths
from duologue.domain.connection import Connection
from duologue.errors import FormatError, StoreError, explain

__all__ = [
    "Connection",
    "add_connection",
    "connections",
    "remove_connection",
    "save_key",
    "saved_key",
]

_CONFIG, _KEYS = "config.toml", "keys.toml"
_MAX_BYTES = 1_000_000
_writing = threading.RLock()


def connections() -> tuple[dict[str, Connection], list[str]]:
    """The saved connections by name, and what is wrong with any that could not be read."""
    try:
        tables = _tables(_CONFIG)
    except FormatError as error:
        return {}, [str(error)]
    found, problems = {}, []
    for name, table in tables.items():
        try:
            connection = Connection.model_validate({**table, "name": name})
            found[connection.name] = connection
        except ValidationError as error:
            problems.append(f"In {_CONFIG}, the connection “{name}” is wrong. {explain(error)}.")
    return found, problems


def saved_key(connection: Connection) -> str:
    saved = _tables(_KEYS).get(connection.name, {})
    return str(saved.get("key", "")) if saved.get("url") == connection.url else ""


def add_connection(connection: Connection) -> None:
    """Save a connection, in place of any of that name. If it holds a key, that is saved too."""
    fields = connection.model_dump(mode="json", exclude={"name", "key"})
    with _writing:
        key = connection.key or saved_key(connection)
        with _editing(_CONFIG, connection.name) as tables:
            tables[connection.name] = {field: value for field, value in fields.items() if value}
        save_key(connection, key)


def remove_connection(connection: Connection) -> None:
    with _editing(_CONFIG, connection.name) as tables:
        tables.pop(connection.name, None)
    save_key(connection, "")


def save_key(connection: Connection, key: str) -> None:
    """Save a connection's key, or forget it if `key` is empty."""
    if key or connection.name in _tables(_KEYS):
        with _editing(_KEYS, connection.name) as tables:
            tables.pop(connection.name, None)
            if key:
                tables[connection.name] = {"url": connection.url, "key": key}


def _tables(file: str) -> dict[str, dict[str, Any]]:
    data = _read(paths.home() / file)
    return _parse(data, file) if data else {}


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return b""
    except OSError as error:
        raise FormatError(f"{path.name} could not be read: {error.strerror}.") from None
    if len(data) > _MAX_BYTES:
        raise FormatError(f"{path.name} is over the limit of 1 MB. Move it aside or shorten it.")
    return data


def _text(data: bytes) -> str:
    from charset_normalizer import from_bytes

    best = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if best is None:
        raise ValueError("it is not text")
    return str(best).replace("\r\n", "\n")


@functools.lru_cache(maxsize=4)
def _parse(data: bytes, file: str) -> dict[str, dict[str, Any]]:
    try:
        tables = tomllib.loads(_text(data)).get("connections", {})
    except (ValueError, RecursionError) as error:
        cause = str(error).replace("end of document", f"line {len(data.splitlines())}")
        raise FormatError(f"{file} is damaged: {cause}. Mend it, or move it aside.") from None
    if not (isinstance(tables, dict) and all(isinstance(t, dict) for t in tables.values())):
        raise FormatError(f"In {file}, each connection must start with [connections.NAME].")
    return tables


@contextmanager
def _editing(file: str, name: str) -> Iterator[dict[str, Any]]:
    """Change one connection in a file, keeping its comments. A damaged file is left as it is."""
    import tomlkit

    path = (paths.home() / file).resolve()
    with _writing:
        data = _read(path)
        spellings = [other for other in _parse(data, file) if other.lower() == name != other]
        document = tomlkit.parse(_text(data))
        tables = document.setdefault("connections", tomlkit.table(is_super_table=True))
        for other in spellings:
            del tables[other]
        yield tables
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                draft = Path(folder, file)
                draft.touch(mode=0o600)
                draft.write_text(tomlkit.dumps(document), encoding="utf-8")
                draft.replace(path)
        except OSError as error:
            raise StoreError(f"{file} could not be saved: {error.strerror}.") from None
