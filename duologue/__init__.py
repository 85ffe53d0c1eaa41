"""Write LLM personas, chat with them, and watch two of them talk."""

from importlib import import_module
from typing import TYPE_CHECKING

from duologue.errors import DuologueError, ProviderError

if TYPE_CHECKING:
    from duologue.api.chat import Chat
    from duologue.api.duet import Duet
    from duologue.api.experiment import Experiment
    from duologue.api.reply import Reply

__all__ = ["Chat", "Duet", "DuologueError", "Experiment", "ProviderError", "Reply"]


def __getattr__(name: str) -> object:
    """Load the API on first use, so that importing one small module does not load the engine."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"duologue.api.{name.lower()}"), name)
