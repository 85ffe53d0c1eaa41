"""Prices and context windows, from the tables that genai-prices ships. Loading them is slow."""

import re
from typing import TYPE_CHECKING

from duologue.domain.connection import Connection
from duologue.domain.receipt import Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_VENDORS = {"azure": "azure", "zhipu": "zai", "bedrock": "aws"}
_OPENAIS_OWN = re.compile(r"(gpt-|chatgpt-|o)[1-9]")


def cost(connection: Connection, model: str, usage: Usage) -> float | None:
    found = _look_up(connection, model, usage)
    return float(found.total_price) if found else None


def window(connection: Connection, model: str) -> int | None:
    found = _look_up(connection, model, Usage(input_tokens=0, output_tokens=0))
    return found.model.context_window if found else None


def _look_up(connection: Connection, model: str, usage: Usage) -> "PriceCalculation | None":
    """A model's name alone proves nothing: a local server may offer a hosted model's namesake."""
    vendor = "zhipuai" if connection.host == "open.bigmodel.cn" else _VENDORS.get(connection.kind)
    if connection.name == "openai" and not vendor and _OPENAIS_OWN.match(model):
        vendor = "openai"  # At any address, since only a proxy could be serving one of these.
    if not vendor and (connection.kind != "openai" or not connection.url.startswith("https:")):
        return None
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=min(usage.cached_tokens, usage.input_tokens),
    )
    try:
        if vendor:
            return genai_prices.calc_price(counts, model, provider_id=vendor)
        return genai_prices.calc_price(counts, model, provider_api_url=connection.url)
    except LookupError:
        return None
