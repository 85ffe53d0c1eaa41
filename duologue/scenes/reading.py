"""A running duet as a stream of text, for the command line."""

from collections.abc import Iterator

from duologue.domain.message import Message
from duologue.scenes.session import DuetSession


def follow(duet: DuetSession) -> Iterator[tuple[Message, str | None]]:
    """Yield each message with each new piece of its text, then with None.

    It ends when the run does. Leaving early stops the run.
    """
    at, shown, ticks = 0, "", -1
    try:
        while True:
            running, branch = duet.running, duet.conversation.branch()
            if at < len(branch):
                message = branch[at]
                finished = duet.live is not message
                text = message.text
                if not text.startswith(shown):  # What was shown has turned out to be thinking.
                    shown = ""
                    yield message, "\n\n"
                if text != shown:
                    yield message, text[len(shown) :]
                    shown = text
                if finished:
                    yield message, None
                    at, shown = at + 1, ""
                    continue
            elif not running:
                return
            ticks = duet.watch(ticks, 0.5)
    finally:
        duet.stop()
