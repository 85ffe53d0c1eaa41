"""Every model behind one interface. No client library is imported before it is needed."""

from duologue.providers.builtin.folders import BUILTIN_MODEL
from duologue.providers.models import Models
from duologue.providers.wire import wire_body

__all__ = ["BUILTIN_MODEL", "Models", "wire_body"]
