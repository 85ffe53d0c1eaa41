"""A persona's picture: kept small, and always drawn afresh, so that only its pixels survive."""

import base64
import io
import warnings
from typing import TYPE_CHECKING

from duologue.errors import FormatError
from duologue.formats import limits

if TYPE_CHECKING:
    from PIL.Image import Image

_KEPT_SIZE = (400, 600)


def pack(data: bytes) -> str:
    """An image file as the value of `Persona.picture`."""
    image = _open(data)
    image.thumbnail(_KEPT_SIZE)
    return base64.b64encode(_save(image, "WEBP")).decode()


def unpack(encoded: str) -> bytes:
    try:
        return base64.b64decode(encoded)
    except ValueError:
        raise FormatError("The picture is not in base64.") from None


def square(data: bytes, side: int) -> bytes:
    """A WebP cut from near the top, where a portrait has its face."""
    from PIL import ImageOps

    return _save(ImageOps.fit(_open(data), (side, side), centering=(0.5, 0.15)), "WEBP")


def png(data: bytes) -> bytes:
    return _save(_open(data), "PNG")


def placeholder(name: str) -> bytes:
    """A PNG with an initial on it, for a card whose persona has no picture."""
    from PIL import Image, ImageDraw, ImageFont

    image = Image.new("RGB", _KEPT_SIZE, f"hsl({sum(name.encode()) % 360}, 40%, 40%)")
    initial = next((letter for letter in name if letter.isascii() and letter.isalnum()), "")
    font = ImageFont.load_default(240)
    ImageDraw.Draw(image).text((200, 260), initial.upper(), "white", font, anchor="mm")
    return _save(image, "PNG")


def _open(data: bytes) -> "Image":
    from PIL import Image, ImageOps

    too_large = FormatError(
        f"The picture is over the limit of {limits.PIXELS // 10**6} megapixels."
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "WEBP", "GIF"])
            if image.width * image.height > limits.PIXELS:
                raise too_large
            upright = ImageOps.exif_transpose(image).convert("RGBA")
    except Image.DecompressionBombError:
        raise too_large from None
    except FormatError:
        raise
    except Exception:  # Pillow's decoders raise many kinds of error for a damaged file.
        raise FormatError("The picture is damaged, or is not PNG, JPEG, WebP or GIF.") from None
    upright.info.clear()
    return upright


def _save(image: "Image", kind: str) -> bytes:
    file = io.BytesIO()
    image.save(file, kind)
    return file.getvalue()
