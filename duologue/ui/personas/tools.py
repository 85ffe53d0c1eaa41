"""The editor's Tools tab: the servers that a persona may call, and stand-ins for rehearsal."""

import json
import re
from collections.abc import Callable, Mapping
from itertools import count

import streamlit as st

from duologue.domain.persona import Persona
from duologue.domain.tool import MockTool
from duologue.errors import FormatError
from duologue.library.shelf import Entry
from duologue.ui import state
from duologue.ui.personas.rows import Rows
from duologue.ui.widgets import fields, forms, problems
from duologue.ui.widgets.drafts import Draft
from duologue.ui.widgets.text import plain

_TYPES = ("string", "integer", "number", "boolean", "array", "object")
_PARAMETERS = f"One to a line: a name, a colon, and a JSON schema or one of {', '.join(_TYPES)}."


def draw(draft: Draft[Persona]) -> None:
    _servers(draft)
    st.markdown("**Mock tools**")
    st.caption("Each gives the same result to every call, so you can rehearse with no server.")
    rows = Rows[MockTool](draft, "tool", lambda p: p.mock_tools, lambda new: {"mock_tools": new})
    for at, _ in rows.cards():
        _mock(rows, at)
    taken = {tool.name for tool in rows.items}
    free = next(name for number in count(1) if (name := f"tool_{number}") not in taken)
    rows.add_button("Add a mock tool", MockTool(name=free))


def request(entry: Entry[Persona], draft: Draft[Persona]) -> None:
    """An imported persona only asks for its servers, until the user agrees."""
    asked = entry.value.tools_asked
    if not asked:
        return

    @problems.reported
    def answer(granted: tuple[str, ...]) -> None:
        shelf = state.workspace().personas
        now = shelf.get(entry.id)
        shelf.save(now.altered(tools=sorted({*now.tools, *granted}), tools_asked=()), entry.id)
        if "tools" in draft.edits:
            draft.refill(tools=sorted({*draft.value.tools, *granted}))

    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.markdown(f"This persona asks to use the tools of **{plain(', '.join(asked))}**.")
        st.button("Agree", forms.once("agree"), on_click=answer, args=(asked,))
        st.button("Refuse", forms.once("refuse"), type="tertiary", on_click=answer, args=((),))


def _servers(draft: Draft[Persona]) -> None:
    workspace = state.workspace()
    chosen, key, change = draft.field("tools")
    known = workspace.tools.names()
    st.multiselect(
        "Tool servers",
        [*dict.fromkeys([*known, *chosen])],
        [*chosen],
        placeholder="None" if known else "None is set up",
        help="The model may call these servers' tools. A call waits for your approval.",
        **fields.bound(key, [*chosen], change),
    )
    if missing := [name for name in chosen if name not in known]:
        st.warning(f"Not set up here, so it cannot be called: {plain(', '.join(missing))}.")
    if workspace.trusted:
        st.caption("Add a server under `[tools.NAME]` in `config.toml`.")


def _mock(rows: Rows[MockTool], at: int) -> None:
    name, key, set_name = rows.field(at, "name")

    def rename(typed: str) -> None:
        if not re.fullmatch(r"[\w-]{1,64}", typed := typed.strip(), re.ASCII):
            raise FormatError("Use letters, digits, - and _, with no spaces.")
        if typed != name and any(tool.name == typed for tool in rows.items):
            raise FormatError("Another mock tool has that name.")
        set_name(typed)

    fields.text("Tool name", name, key, rename)
    fields.text("What it does", *rows.field(at, "description"), placeholder="Today's weather.")
    _parameters(*rows.field(at, "parameters"))
    fields.text("Its result", *rows.field(at, "result"), area=True, height="content")


def _parameters(value: Mapping[str, object], key: str, change: Callable[[object], None]) -> None:
    shown = [
        f"{name}: {kind if isinstance(kind, str) else json.dumps(kind, ensure_ascii=False)}"
        for name, kind in value.items()
    ]
    fields.lines(
        "Parameters",
        shown,
        key,
        lambda lines: change(dict(map(parse_parameter, lines))),
        placeholder="city: string",
        help=_PARAMETERS,
    )


def parse_parameter(line: str) -> tuple[str, object]:
    name, _, kind = (part.strip() for part in line.partition(":"))
    if kind.startswith("{"):
        try:
            return name, json.loads(kind)
        except ValueError:
            raise FormatError(f"The schema of {name} is not valid JSON.") from None
    if kind and kind.lower() not in _TYPES:
        raise FormatError(f"The type of {name} must be one of {', '.join(_TYPES)}.")
    return name, kind.lower() or "string"
