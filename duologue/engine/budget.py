"""A ceiling on tokens and dollars. A call's most is set aside before it is sent."""

import asyncio
import math
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace

from duologue.domain import captions
from duologue.domain.receipt import Receipt, Usage
from duologue.errors import BudgetError
from duologue.providers.base import Request
from duologue.request import tokens

#: The reply limit of a call that has to have one, where the speaker has set none.
DEFAULT_REPLY_TOKENS = 4096
#: With less room than this, a reply is not worth what its request costs.
SHORTEST_REPLY = 16

_CACHE_WRITE = 1.25  # Writing a request to a cache can cost a quarter more.


class InputBound:
    """The most that a model may count in a request, going by what it has counted before."""

    #: Times our estimate: for text of a kind that it has counted, and for more than it has.
    _KNOWN, _UNKNOWN, _WORST = 1.1, 2, 4
    _TEMPLATE, _LARGEST_TEMPLATE = 16, 600

    def __init__(self) -> None:
        self._largest: dict[str, tuple[int, int]] = {}  # By model: our estimate, and its count.

    def most(self, model: str, request: Request) -> int:
        size, (seen, counted) = _estimate(request), self._largest.get(model, (0, self._TEMPLATE))
        if not seen:
            return counted + size * self._UNKNOWN
        ratio = counted / seen * self._KNOWN
        if size < seen:  # What it counted over our estimate may be a template, which stays.
            template = min(max(counted - seen, 0), self._LARGEST_TEMPLATE)
            return math.ceil(size * ratio + template * self._KNOWN * (1 - size / seen))
        beyond = min(max(ratio, self._UNKNOWN), self._WORST)
        return math.ceil(seen * ratio + (size - seen) * beyond)

    def learn(self, receipt: Receipt, request: Request) -> None:
        if receipt.usage and not receipt.usage.estimated:
            seen, counted = self._largest.get(receipt.model, (0, 0))
            latest = max(seen, _estimate(request)), max(counted, receipt.usage.input_tokens)
            self._largest[receipt.model] = latest


def _estimate(request: Request) -> int:
    return tokens.count_request(request.messages) + tokens.count_tools(request.tools)


class Budget:
    """Calls on one event loop may share it."""

    def __init__(
        self, tokens: int | None, dollars: float | None, spent: Iterable[Receipt | None] = ()
    ) -> None:
        self.limits = tokens, dollars
        self.tokens_used, self.dollars_used = 0, 0.0
        self._bound = InputBound()
        self._held: dict[asyncio.Future[None], tuple[int, float]] = {}
        for receipt in filter(None, spent):
            self._charge(receipt)

    @asynccontextmanager
    async def hold(
        self, receipt: Receipt, request: Request, price: Callable[[Usage], float | None]
    ) -> AsyncIterator[Request]:
        """Gives the request to send, whose reply limit fits what is left. Raises BudgetError."""
        wanted = request.max_tokens or min(request.room, DEFAULT_REPLY_TOKENS)
        sent = self._bound.most(receipt.model, request)
        fee = each = 0.0
        if self.limits[1]:
            fee, each = await asyncio.to_thread(_prices, receipt.model, sent, wanted, price)
        # Calls under way will hand back most of what they hold, so wait before cutting this one.
        while (room := self._room(sent, fee, each, wanted)) < wanted and self._held:
            await asyncio.wait(self._held, return_when=asyncio.FIRST_COMPLETED)
        if room < min(wanted, SHORTEST_REPLY):
            raise BudgetError(self._refusal(sent + min(wanted, SHORTEST_REPLY)))
        done = asyncio.get_running_loop().create_future()
        self._held[done] = sent + room, fee + each * room
        try:
            yield replace(request, max_tokens=room)
        finally:
            self._charge(receipt)
            self._bound.learn(receipt, request)
            del self._held[done]
            done.set_result(None)

    @property
    def promised(self) -> tuple[int, float]:
        """The most that the calls sent so far can come to, in tokens and dollars."""
        held = [(self.tokens_used, self.dollars_used), *self._held.values()]
        return sum(count for count, _ in held), sum(dollars for _, dollars in held)

    def _room(self, sent: int, fee: float, each: float, wanted: int) -> int:
        (most, dollars), (held, promised) = self.limits, self.promised
        room: float = wanted
        if most:
            room = min(room, most - held - sent)
        if dollars and each:
            room = min(room, (dollars - promised - fee) / each)
        return math.floor(room)

    def _charge(self, receipt: Receipt) -> None:
        if usage := receipt.usage:
            self.tokens_used += usage.input_tokens + usage.output_tokens
            self.dollars_used += receipt.cost or 0

    def _refusal(self, needed: int) -> str:
        most, dollars = self.limits
        if most and self.tokens_used + needed > most:
            return f"It reached its token budget, with {self.tokens_used:,} of {most:,} used."
        used = captions.cost(self.dollars_used) or "none"
        return f"It reached its cost budget, with {used} of ${dollars:g} used."


def _prices(
    model: str, sent: int, wanted: int, price: Callable[[Usage], float | None]
) -> tuple[float, float]:
    """The most that a request can cost, and what each token of its reply adds."""
    bare, full = (price(Usage(input_tokens=sent, output_tokens=n)) for n in (0, wanted))
    if bare is None or full is None:
        raise BudgetError(f"Its cost budget cannot be kept, as the price of {model} is unknown.")
    return bare * _CACHE_WRITE, (full - bare) / wanted
