"""Who is at the page, and the workspace that they get."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from duologue.errors import DuologueError
from duologue.hosting.guard import OWNER_PASS
from duologue.hosting.policy import SignIn
from duologue.library.workspace import Workspace
from duologue.ui import host
from duologue.ui.widgets.text import plain

_WORKSPACE = "visitor.workspace"
_NOT_KEPT = (
    "This private session is not kept. Reloading or closing the tab ends it, so download what "
    "you want to keep."
)


def admit() -> Workspace:
    """This browser session's workspace. For anyone who may not have one, the script ends here."""
    if sign_in := host.policy().sign_in:
        _check_sign_in(sign_in)  # On every run, since signing out leaves the session alive.
    if _WORKSPACE not in st.session_state:
        st.session_state[_WORKSPACE] = _open()
    workspace: Workspace = st.session_state[_WORKSPACE]
    return workspace


def badge() -> None:
    """Tell a visitor whose work this is and whether it is kept. The owner sees nothing."""
    workspace, limit = admit(), host.policy().daily_tokens
    if workspace.trusted:
        return
    with st.container(border=True, gap="xxsmall"):
        if workspace.kept:
            st.caption(f":material/account_circle: {plain(_name())}")
        else:
            st.caption(":material/visibility_off: **Private session, not kept**", help=_NOT_KEPT)
        if limit:
            left = host.workspaces().allowance(workspace).left()
            whose = "You have" if workspace.kept else "All guests together have"
            st.caption(
                f"{left:,} paid tokens left today",
                help=f"{whose} {limit:,} tokens a day on the host's keys, from midnight UTC.",
            )
        if workspace.kept:
            st.button("Sign out", icon=":material/logout:", on_click=st.logout, type="tertiary")


def show_error(error: Exception) -> bool:
    """Stand in for Streamlit's traceback, which goes only to the server's log."""
    if isinstance(error, DuologueError):
        st.error(plain(str(error)))
    else:
        st.error(
            "Something went wrong in Duologue itself. Try that again. The details are in the "
            "terminal where it was started."
        )
    return True


def _open() -> Workspace:
    if st.user.get("duologue_pass") == OWNER_PASS:
        return host.workspaces().owner()
    if host.policy().sign_in:
        return host.workspaces().member(st.user.to_dict())
    st.toast(_NOT_KEPT, icon=":material/visibility_off:", duration="long")  # Phones hide `badge`.
    return host.workspaces().guest()


def _check_sign_in(sign_in: SignIn) -> None:
    if not st.user.get("is_logged_in"):
        with _doorstep():
            st.markdown("Sign in to reach your own conversations and personas.")
            for provider in sign_in.providers:
                label = f"Sign in with {plain(provider.title())}" if provider else "Sign in"
                if st.button(label, type="primary", width="stretch"):
                    st.login(provider)
    if not host.policy().admits(st.user.to_dict()):
        with _doorstep():
            st.warning(
                f"{plain(_name())} is not a verified address on the host's list. Ask the host to "
                "add it, or sign out and use another account."
            )
            st.button("Sign out", on_click=st.logout, width="stretch")


@contextmanager
def _doorstep() -> Iterator[None]:
    """A card in place of the app, after which the script ends."""
    st.session_state.pop(_WORKSPACE, None)
    st.space("large")
    with st.container(horizontal_alignment="center"), st.container(border=True, width=440):
        st.title("Duologue", anchor=False)
        st.caption("Write personas, chat with them, and watch two of them talk.")
        yield
    st.stop()


def _name() -> str:
    return str(st.user.get("email") or st.user.get("name") or st.user.get("sub"))
