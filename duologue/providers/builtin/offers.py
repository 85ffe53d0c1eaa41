"""The built-in models that a first run offers, and which of them suit this machine."""

from typing import NamedTuple

import psutil


class Offer(NamedTuple):
    name: str  # Without the `builtin:` prefix.
    download_bytes: int
    memory_bytes: int  # The most that it takes while running, measured or estimated.
    summary: str
    capable: bool = True  # Whether it can stay in character and call tools.

    @property
    def model(self) -> str:
        return f"builtin:{self.name}"


#: Best first. All are under the Apache 2.0 licence. The memory of the two Qwen models is an
#: estimate: three and a half times the file's size, as measured on SmolLM3 at four bits.
OFFERS = (
    Offer(
        "unsloth/Qwen3.5-4B-GGUF/Qwen3.5-4B-Q4_K_M.gguf",
        2_740_937_888,
        9_600_000_000,
        "The most capable, and the slowest",
    ),
    Offer(
        "HuggingFaceTB/SmolLM3-3B",
        6_167_528_782,
        7_200_000_000,
        "Holds a persona and calls tools, in several languages",
    ),
    Offer(
        "unsloth/Qwen3.5-2B-GGUF/Qwen3.5-2B-Q4_K_M.gguf",
        1_280_835_840,
        4_500_000_000,
        "A recent model, and a small download",
    ),
    Offer(
        "HuggingFaceTB/SmolLM2-1.7B-Instruct",
        3_424_887_312,
        6_800_000_000,
        "Older and quicker, in English only",
    ),
    Offer(
        "HuggingFaceTB/SmolLM2-360M-Instruct",
        725_784_210,
        1_400_000_000,
        "Often loses its persona",
        capable=False,
    ),
    Offer(
        "HuggingFaceTB/SmolLM2-135M-Instruct",
        271_169_865,
        650_000_000,
        "Quickest, and often incoherent",
        capable=False,
    ),
)


def find(model: str) -> Offer | None:
    """Find an offered model by its name, with or without the `builtin:` prefix."""
    return next((offer for offer in OFFERS if model in (offer.name, offer.model)), None)


def fitting() -> list[Offer]:
    """The offers that need at most two thirds of this machine's memory, or else the smallest."""
    room = psutil.virtual_memory().total * 2 / 3
    return [offer for offer in OFFERS if offer.memory_bytes <= room] or [OFFERS[-1]]
