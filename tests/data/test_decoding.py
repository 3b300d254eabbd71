import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image

from fedloom.data.decoding import decode
from fedloom.data.samples import Sample
from fedloom.errors import UserError
from tests.data.made_up import encoded, noise


def pixels(content):
    images, _ = decode([Sample("photo.JPEG", content, 0)], 3, 32)
    return images[0].transpose(1, 2, 0).astype(int)


def palette_image():
    image = Image.new("P", (40, 40), 1)
    image.putpalette([0, 0, 0, 10, 20, 30])
    return image


@pytest.mark.parametrize(
    ("content", "colour"),
    [
        (encoded(Image.new("L", (40, 40), 77), "JPEG"), (77, 77, 77)),
        (encoded(Image.new("CMYK", (400, 400), (0, 255, 255, 0)), "JPEG"), (255, 0, 0)),
        (encoded(np.full((40, 40), 100 * 257, np.uint16)), (100, 100, 100)),
        (encoded(np.full((40, 40), 100 * 257, ">u2"), "TIFF"), (100, 100, 100)),
        (encoded(np.full((40, 40), 100 * 257, np.uint16), "PPM"), (100, 100, 100)),
        (encoded(Image.new("RGBA", (40, 40), (10, 20, 30, 255))), (10, 20, 30)),
        (encoded(Image.new("RGBA", (40, 40), (10, 20, 30, 0))), (255, 255, 255)),
        (encoded(Image.new("LA", (40, 40), (0, 128))), (127, 127, 127)),
        (encoded(palette_image(), "GIF"), (10, 20, 30)),
        (encoded(palette_image(), transparency=1), (255, 255, 255)),
        (encoded(Image.new("1", (40, 40), 1), "BMP"), (255, 255, 255)),
    ],
    ids=[
        "grey",
        "cmyk",
        "16-bit",
        "16-bit-tiff",
        "16-bit-pgm",
        "opaque",
        "clear",
        "half",
        "palette",
        "keyed",
        "1-bit",
    ],
)
def test_every_colour_mode_gives_its_colour(content, colour):
    assert np.abs(pixels(content) - colour).max() <= 1


def test_an_image_of_the_right_size_keeps_every_pixel():
    image = noise(32, 32, 3)
    assert np.array_equal(pixels(encoded(image)), image)


def test_exif_rotation_is_applied():
    stored = np.zeros((200, 300), np.uint8)
    stored[:, :150] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6  # the stored left edge is the top
    upright = pixels(encoded(stored, "JPEG", exif=exif))
    assert upright[:12].min() > 245
    assert upright[20:].max() < 10


def test_the_crop_is_the_centre_square():
    wide = np.zeros((64, 256), np.uint8)
    wide[:, 88:168] = 200
    assert np.all(pixels(encoded(wide)) == 200)


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.integers(1, 300), st.integers(1, 300), st.integers(0, 255))
def test_any_shape_becomes_a_square_without_a_frame(height, width, grey):
    assert np.array_equal(
        pixels(encoded(np.full((height, width), grey, np.uint8))), np.full((32, 32, 3), grey)
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (encoded(noise(99, 99, 3), "JPEG")[:2000], "truncated"),
        (encoded(noise(99, 99, 3))[:2000], "truncated"),
        (encoded(Image.new("L", (50_000, 2))), "50,000 x 2 pixels is above the limit"),
        (encoded(np.ones((4, 4), np.float32), "TIFF"), "32-bit"),
        (b"<html>", "none of JPEG"),
        (b"", "none of JPEG"),
    ],
    ids=["half-jpeg", "half-png", "wide", "float", "html", "empty"],
)
def test_bad_images_are_refused_by_name(content, cause):
    with pytest.raises(UserError, match=f"photo.JPEG.*{cause}"):
        pixels(content)
