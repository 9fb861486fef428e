"""An image reaches the model upright, opaque, and in a format and a size that providers take."""

import base64
import io

import pytest
from making import read, saved, scan
from PIL import ExifTags, Image

from tachava.files.documents import images, reading


def sent(content, name):
    blocks = read(content, name).media
    found = [Image.open(io.BytesIO(base64.b64decode(block["base64"]))) for block in blocks]
    assert [block["mime_type"] for block in blocks] == [own.get_format_mimetype() for own in found]
    return found


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP"])
def test_each_format_is_sent_as_jpeg_or_png(format):
    (image,) = sent(saved(scan(), format), f"a.{format}")
    assert image.format in ("JPEG", "PNG") and image.size == scan().size


def test_a_large_photograph_on_its_side_is_turned_and_scaled():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    (image,) = sent(saved(Image.new("RGB", (4000, 1000)), "JPEG", exif=exif), "a.jpg")
    assert image.size == (500, 2000) and not image.getexif()


def test_a_transparent_background_becomes_white():
    (image,) = sent(saved(Image.new("RGBA", (50, 50)), "PNG"), "a.png")
    assert image.getpixel((0, 0)) == (255, 255, 255)


def test_each_page_of_a_tiff_is_sent_up_to_the_limit(monkeypatch):
    pages = [Image.new("L", (50, 50), shade) for shade in (0, 100, 200)]
    content = saved(pages[0], "TIFF", save_all=True, append_images=pages[1:])
    assert [image.getpixel((0, 0)) for image in sent(content, "a.tif")] == [0, 100, 200]
    monkeypatch.setattr(reading, "MOST_IMAGES", 2)
    assert "over 2 scanned pages" in read(content, "a.tif").problem


def test_too_many_pixels_are_a_fault():
    content = saved(Image.new("1", (9000, 9000)), "PNG")
    assert read(content, "a.png").problem == images.TOO_MANY_PIXELS
