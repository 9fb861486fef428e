"""Turns images into content blocks that every provider takes, and tells print from pictures."""

import base64
import io
import warnings
from itertools import islice

import numpy as np
from PIL import ExifTags, Image, ImageOps, ImageSequence, UnidentifiedImageError

from ...state.blocks import Block
from ...state.errors import InputError
from .reading import MOST_IMAGES, Content, Reading

MOST_PIXELS = 80_000_000
# Anthropic's limits are the tightest: 2,000 pixels in a request of many images, and 5 MB in base64.
LONGEST_SIDE = 2000
MAX_IMAGE_BYTES = 3 << 20

TOO_MANY_PIXELS = f"it has an image of over {MOST_PIXELS:,} pixels; save it at a lower resolution"

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP")
# PNG keeps print sharp, but is wasteful for a photograph.
_MAX_PNG_BYTES = 400 << 10


def read_image(data: bytes, reading: Reading) -> Content:
    image = opened_image(data)
    if image.format == "TIFF":
        pages = islice(ImageSequence.Iterator(image), MOST_IMAGES + 1)
        blocks = (block_of(page) for page in pages)
    else:
        blocks = [block_of(image, data)]
        if image.format != "JPEG" and image.format != "MPO" and getattr(image, "is_animated", 0):
            reading.note("only the first frame of the animation is read")
    lines = [reading.attach(block, "This picture") for block in blocks]
    return Content("\n".join(lines))


def opened_image(data: bytes) -> Image.Image:
    """The image, whose pixels are not yet decoded."""
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(data), formats=_FORMATS)
    except Image.DecompressionBombError:
        raise InputError(TOO_MANY_PIXELS) from None
    except UnidentifiedImageError:
        raise InputError(
            "the image is damaged, or its format cannot be read; save it as JPEG or PNG"
        ) from None
    require_few_pixels(*image.size)
    return image


def require_few_pixels(width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise InputError(TOO_MANY_PIXELS)


def block_of(image: Image.Image, data: bytes | None = None) -> Block:
    """The image, upright and within the limits. `data` is its file, which is kept if it will do."""
    require_few_pixels(*image.size)
    is_upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
    is_plain = image.mode in ("1", "L", "RGB") and not image.has_transparency_data
    fits = max(image.size) <= LONGEST_SIDE and data and len(data) <= MAX_IMAGE_BYTES
    if data and fits and is_upright and is_plain and image.format in ("JPEG", "PNG"):
        image.load()  # raises if the file is cut short
        return _block(data, image.format)
    is_photograph = image.format in ("JPEG", "MPO")
    image = _on_paper(image, LONGEST_SIDE)
    if not is_photograph and len(png := _saved(image, "PNG")) <= _MAX_PNG_BYTES:
        return _block(png, "PNG")
    while len(jpeg := _saved(image, "JPEG")) > MAX_IMAGE_BYTES:
        image = ImageOps.scale(image, 0.8)
    return _block(jpeg, "JPEG")


def looks_printed(image: Image.Image) -> bool:
    """Whether the image seems to hold lines of text, as a scan does and a logo or a photo does not.

    A line of text is a band of pixel rows that each cross from paper to ink many times.
    """
    grey = np.asarray(_on_paper(image, 1200).convert("L"), np.int16)
    ink = np.abs(grey - np.median(grey)) > 50
    if ink.mean() > 0.3:
        return False
    for own in (ink, ink.T):  # a page may be scanned on its side
        crossings = (own[:, 1:] & ~own[:, :-1]).sum(axis=1)
        busy = crossings >= np.percentile(crossings, 10) + 8
        edges = np.flatnonzero(np.diff(busy, prepend=False, append=False))
        heights = edges[1::2] - edges[::2]
        if np.count_nonzero((heights >= 3) & (heights <= 60)) >= 3:
            return True
    return False


def _on_paper(image: Image.Image, longest: int) -> Image.Image:
    """A copy in grey or RGB that is upright, opaque and no larger than `longest`."""
    across, down = image.info.get("dpi") or (1, 1)
    is_fax = image.format == "TIFF" and down > 0 and 1.5 < across / down < 2.5
    if image.mode.startswith("I") or image.mode == "F":  # converting would clip, and not scale
        top = np.asarray(image).max()
        image = image.convert("F").point(lambda value: value * (255 / max(float(top), 1)))
    if image.has_transparency_data:
        mode = "RGBA"
    else:
        mode = "L" if image.mode in ("1", "L", "F") else "RGB"
    image = image.convert(mode)
    if is_fax:  # its pixels are twice as high as wide
        image = image.resize((image.width, round(image.height * across / down)))
    image.thumbnail((longest, longest), Image.Resampling.LANCZOS)
    ImageOps.exif_transpose(image, in_place=True)
    if mode != "RGBA":
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")


def _saved(image: Image.Image, format: str) -> bytes:
    file = io.BytesIO()
    image.save(file, format, quality=85, compress_level=3, icc_profile=None)
    return file.getvalue()


def _block(data: bytes, format: str) -> Block:
    encoded = base64.b64encode(data).decode()
    return {"type": "image", "base64": encoded, "mime_type": f"image/{format.lower()}"}
