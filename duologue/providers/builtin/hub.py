"""Hugging Face's client library, which is slow to import and so is imported on first use."""

import os
from pathlib import Path
from types import ModuleType


def library() -> ModuleType:
    """Import huggingface_hub, without its telemetry and progress bars unless the user set them.

    It reads these variables once, on import, so the app imports it only through this function.
    """
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    import huggingface_hub.constants
    import huggingface_hub.errors

    return huggingface_hub


def assets(kind: str, name: str = "default") -> Path:
    """A folder of Duologue's under HF_ASSETS_CACHE, which is for files derived from models."""
    root = library().constants.HF_ASSETS_CACHE
    return Path(library().cached_assets_path("duologue", kind, name, assets_dir=root))
