"""The director's desk: where the run has got to, its buttons, and the box for stepping in."""

import html
from collections.abc import Callable
from functools import partial

import streamlit as st

from duologue.domain.scenario import MAX_TURNS
from duologue.errors import DuologueError
from duologue.scenes import cues, metrics, progress
from duologue.scenes.progress import Progress
from duologue.scenes.session import SceneSession
from duologue.ui import state
from duologue.ui.duet import chart, players
from duologue.ui.widgets import labels, problems, status

_PACES = {"Slow": 120, "Easy": 200, "Brisk": 350, "Full speed": 0}


def draw(duet: SceneSession) -> None:
    now = duet.progress
    with st.bottom:
        with st.container():
            status.saving(duet)
        _track(duet, now)
        with st.container(key="desk", horizontal=True, gap="xsmall", wrap=False):
            _transport(duet, now)
            st.space("stretch")
            _turns(duet, now)
            _pace(duet)
            _button("Chart", "show_chart", partial(chart.dialog, duet), off=not now.turn)
        with st.container(key="aside", horizontal=True, gap="xsmall", wrap=False):
            _box(duet)


def _track(duet: SceneSession, now: Progress) -> None:
    """A bar of the turns, with a mark for each curveball, between the two faces."""
    total, speakers = max(now.total, now.turn, 1), duet.conversation.speakers
    due = [duet.scenario.curveballs[place].turn for place in cues.unused(now)]
    marks = {turn: "due" for turn in due if turn <= total}
    marks |= {turn: "thrown" for turn, _ in metrics.curveballs(duet.conversation)}
    pins = "".join(
        f'<i class="{kind}" style="left:{t / total:.1%}"></i>' for t, kind in marks.items()
    )
    live = duet.live
    a, b = (
        f'<span class="side-{side}{" speaking" if live and live.speaker == side else ""}">'
        f"{players.face(speakers[side].persona)}</span>"
        for side in speakers
    )
    turn = now.turn + bool(live and live.kind == "speech" and not progress.is_turn(live))
    st.html(
        f'<div class="duet-track">{a}<div><p role="status"><b>Turn {turn:,} of {total:,}</b> · '
        f'{html.escape(_doing(duet, now))}</p><div class="duet-bar">'
        f'<span style="width:{now.turn / total:.1%}"></span>{pins}</div></div>{b}</div>'
    )


def _doing(duet: SceneSession, now: Progress) -> str:
    following = duet.conversation.speakers[
        [*duet.next_speakers, *duet.scenario.roles][0]
    ].persona.name
    if live := duet.live:
        if live.kind == "note":
            return "Writing the summary"
        return f"{live.name} is speaking" + ("" if duet.playing else ", then it pauses")
    if duet.error:
        return "Paused by an error"
    if _over(duet, now):
        return "The end"
    if duet.playing:
        return f"{following} is next"
    last = duet.conversation.branch()[-1:]
    halt = {"stopped": "Stopped", "interrupted": "Interrupted"}.get(last[0].status if last else "")
    return f"{halt or 'Paused'}, with {following} next"


def _over(duet: SceneSession, now: Progress) -> bool:
    """An imported run has no note of its end."""
    return bool(now.end) or not (now.left or duet.running)


def _button(label: str, icon: str, action: Callable[[], object], *, off: bool = False) -> None:
    st.button(
        label,
        key=f"slim-{icon}",
        icon=f":material/{icon}:",
        disabled=off,
        on_click=problems.reported(action),
    )


def _transport(duet: SceneSession, now: Progress) -> None:
    unsummed = duet.scenario.summary and not now.summarised and not now.left
    over = _over(duet, now)
    action: Callable[[], object]
    if duet.playing:
        label, icon, action = "Pause", "pause", duet.pause
    elif duet.error and not duet.running:
        label, icon, action = "Retry", "refresh", duet.play
    elif over and (duet.running or not unsummed):
        label, icon, action = "Run again", "replay", partial(_again, duet)
    else:
        label, icon, action = "Resume", "play_arrow", duet.play
    st.button(
        label,
        key=f"lead-{icon}",
        icon=f":material/{icon}:",
        type="primary",
        on_click=problems.reported(action),
    )
    _button("One turn", "skip_next", duet.step, off=over)
    _button("Stop", "stop", duet.stop, off=not duet.running)
    _button("Curveball", "bolt", duet.curveball, off=over)


def _again(duet: SceneSession) -> None:
    again = SceneSession.new(duet.workspace, duet.as_played())
    again.policy.pace = duet.policy.pace
    again.play()
    state.hold(SceneSession, again)


def _turns(duet: SceneSession, now: Progress) -> None:
    @problems.reported
    def add() -> None:
        ended = duet.progress.end
        st.session_state["slim-turns"] = False
        duet.add_turns(st.session_state["more-turns"])
        if ended:
            duet.play()

    @problems.reported
    def wrap_up() -> None:
        duet.wrap_up()
        st.session_state["slim-turns"] = False

    with st.popover("Turns", icon=":material/more_time:", key="slim-turns", on_change="rerun"):
        with st.container(horizontal=True, vertical_alignment="bottom", gap="xsmall"):
            st.number_input("More turns", 1, MAX_TURNS, 6, 2, key="more-turns", width=130)
            st.button("Add turns", on_click=add)
        st.button(
            "Go to the ending now",
            icon=":material/sports_score:",
            type="tertiary",
            disabled=bool(now.end or now.wrap_up),
            on_click=wrap_up,
        )


def _pace(duet: SceneSession) -> None:
    name = next(name for name, words in _PACES.items() if words == duet.policy.pace)
    key = state.bind("pace", name)

    def pick() -> None:
        duet.policy.pace = _PACES[st.session_state[key]]

    with st.popover("Pace", icon=":material/speed:", key="slim-pace"):
        st.radio("Reading pace", list(_PACES), list(_PACES).index(name), key=key, on_change=pick)
        st.caption("Each line waits until the last could have been read.")


def _box(duet: SceneSession) -> None:
    ways: dict[str, tuple[str, str, Callable[[str], None]]] = {
        "narrate": ("Narrate", "What happens?", partial(duet.say, "narrator")),
        "curveball": ("Curveball", "A surprise", duet.curveball),
    }
    for side, cast in duet.conversation.speakers.items():
        name = cast.persona.name
        whisper, say = partial(duet.whisper, side), partial(duet.say, side)
        ways[f"whisper-{side}"] = f"Whisper to {name}", f"A note for {name} alone", whisper
        ways[f"say-{side}"] = f"Speak as {name}", f"{name}'s next line", say
    titles = labels.distinct({way: title for way, (title, _, _) in ways.items()})
    way = st.selectbox(
        "How to step in",
        titles,
        format_func=titles.__getitem__,
        key="way",
        label_visibility="collapsed",
        filter_mode=None,
        persist_state="session",
    )

    def send() -> None:
        text = st.session_state["direction"]
        try:
            ways[st.session_state["way"]][2](text)
        except DuologueError as error:
            problems.report(error)
            st.session_state["direction"] = text

    st.chat_input(ways[way][1], key="direction", on_submit=send)
