"""The worker process that runs a model, and the rule for replacing it when it has grown.

The engine keeps every prompt that it has read, so that a later turn reads only what is new. On a
CPU it never drops one, whatever its `prefix_cache_n`, and on SmolLM2 1.7B each takes 200 MB for
every thousand tokens. Only ending the process gives that memory back.
"""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import psutil

from duologue.providers.builtin.child import Child
from duologue.providers.builtin.seeding import tokens_to_skip

#: The least and the most that a process may grow by, in bytes.
MIN_GROWTH, MAX_GROWTH = 1_000_000_000, 8_000_000_000


def allowed_growth() -> int:
    """Old prompts may take as much memory as is still free, which is half of what was spare."""
    return min(max(int(psutil.virtual_memory().available), MIN_GROWTH), MAX_GROWTH)


class Runner(Child):
    def __init__(self, arguments: dict[str, Any]) -> None:
        super().__init__("run", json.dumps(arguments), str(tokens_to_skip()))
        self._first_size = 0  # After its first reply, during which the engine unpacks the weights.

    async def generate(self, body: dict[str, Any]) -> AsyncGenerator[dict[str, Any], None]:
        try:
            async with aclosing(self.call(body)) as chunks:
                async for chunk in chunks:
                    yield chunk
        finally:
            self._first_size = self._first_size or self.memory_bytes()

    @property
    def overgrown(self) -> bool:
        return bool(self._first_size) and self.memory_bytes() - self._first_size > allowed_growth()
