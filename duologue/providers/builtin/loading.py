"""Tells the engine how to load a model, first making any file that it needs for that.

A model in safetensors is quantised once, and a GGUF file may need a tokenizer.json. What is made
is kept in Hugging Face's folder for derived files, HF_ASSETS_CACHE.
"""

import asyncio
import hashlib
import importlib.metadata
import json
import shutil
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

import filelock

from duologue.providers.builtin import folders, gguf, hub
from duologue.providers.builtin.child import Child

#: Models with more bytes of weights than this, about two billion parameters, are quantised to
#: four bits. Smaller ones get more: at four, SmolLM2 1.7B misreads the prices on a short menu.
_FOUR_BITS_ABOVE = 4_000_000_000
_SIX_BIT_BLOCK = 256  # Six-bit weights are stored in blocks of this many.


async def arguments(model: folders.Installed) -> dict[str, Any]:
    """The kind of loader and its arguments, for the worker. Raises OSError or ChildError."""
    path = model.path
    if await asyncio.to_thread(path.is_dir):
        loader = {"kind": "MultimodalPlain" if model.sees_pictures else "Plain"}
        loader["model_id"] = str(path)
        quantisation = quantisation_for(model.weight_bytes, model.width)
        made = await _made_once(path, quantisation, partial(_quantise, loader, quantisation))
        return {**loader, "from_uqff": sorted(map(str, made.glob("*.uqff")))}
    found: dict[str, Any] = {
        "kind": "GGUF",
        "quantized_model_id": str(path.parent),
        "quantized_filename": gguf.parts(path.name),
    }
    if gguf.needs_tokenizer(path):
        made = await _made_once(path, "tokenizer", partial(_write_tokenizer, path))
        found["tokenizer_json"] = str(made / "tokenizer.json")
    return found


def quantisation_for(weight_bytes: int, width: int | None) -> str:
    """The engine's name for the format to keep a model in: four, six or eight bits.

    Six is preferred to eight wherever its blocks fit the model's layers. On an x86 processor
    without VNNI instructions, the engine reads a prompt six times as fast at six bits.
    """
    if weight_bytes > _FOUR_BITS_ABOVE:
        return "Q4K"
    return "Q6K" if width and width % _SIX_BIT_BLOCK == 0 else "Q8_0"


async def _made_once(source: Path, kind: str, make: Callable[[Path], Awaitable[None]]) -> Path:
    """The folder that `make` fills. It is remade if `kind`, the weights or the engine change."""
    stamps = [(file.stat().st_size, file.stat().st_mtime_ns) for file in folders.weights(source)]
    home = hub.assets("models", _digest(source))
    finished = home / _digest([kind, stamps, importlib.metadata.version("mistralrs")])
    if finished.is_dir():
        return finished
    async with filelock.AsyncFileLock(home.with_suffix(".lock")):
        if not finished.is_dir():
            # This removes older versions, and any that was left unfinished.
            await asyncio.to_thread(shutil.rmtree, home, ignore_errors=True)
            (unfinished := home / "unfinished").mkdir(parents=True, exist_ok=True)
            await make(unfinished)
            unfinished.rename(finished)
    return finished


async def _quantise(loader: dict[str, str], quantisation: str, target: Path) -> None:
    worker = Child("quantise", json.dumps({**loader, "write_uqff": str(target / "model.uqff")}))
    try:
        async for _ in worker.call({"quantisation": quantisation}):
            pass
    finally:
        worker.kill()


async def _write_tokenizer(source: Path, target: Path) -> None:
    await asyncio.to_thread(gguf.write_tokenizer, source, target / "tokenizer.json")


def _digest(value: object) -> str:
    return hashlib.sha256(str(value).encode()).hexdigest()[:16]
