"""From any image to a square of uint8 pixels. Worker processes import this, so it stays small."""

import hashlib
import io
import warnings
from typing import IO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from fedloom.data.samples import FileSpan, Sample, reading

MAX_SIDE = 20_000
MAX_PIXELS = 80_000_000
# Others are left out on purpose: Pillow would hand a PostScript file to an interpreter.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")


def _as_file(encoded: bytes | FileSpan) -> IO[bytes]:
    if isinstance(encoded, bytes):
        return io.BytesIO(encoded)
    file = open(encoded.path, "rb")  # noqa: PTH123, SIM115 (the caller closes it)
    if encoded.size < 0:
        return file
    with file:
        file.seek(encoded.offset)
        return io.BytesIO(file.read(encoded.size))


def _upright(file: IO[bytes], size: int) -> Image.Image:
    try:
        image = Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        raise ValueError(f"its content is none of {', '.join(_FORMATS)}") from None
    if max(image.size) > MAX_SIDE or image.width * image.height > MAX_PIXELS:
        raise ValueError(
            f"{image.width:,} x {image.height:,} pixels is above the limit of {MAX_SIDE:,} a side "
            f"and {MAX_PIXELS:,} in all"
        )
    # A JPEG decodes much faster at a reduced scale. Twice the target leaves the filter enough to work on.
    image.draft(None, (2 * size, 2 * size))
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    return image


def _eight_bit_opaque(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM"):
        # Pillow's own conversion clips at 255, which turns nearly every pixel white.
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode in ("I", "F"):
        raise ValueError("32-bit pixels have no fixed range; save it with 8 or 16 bits")
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image


def _square(image: Image.Image, channels: int, size: int) -> np.ndarray:
    mode = "L" if channels == 1 else "RGB"
    if image.mode != mode:
        image = image.convert(mode)
    if image.size != (size, size):
        # Lanczos would ring around the strokes of an enlarged digit.
        enlarging = min(image.size) < size
        image = ImageOps.fit(
            image, (size, size), Image.Resampling.BILINEAR if enlarging else Image.Resampling.LANCZOS
        )
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)


def _pixels(sample: Sample, channels: int, size: int) -> np.ndarray:
    if isinstance(sample.image, np.ndarray):
        if sample.image.shape == (channels, size, size):
            return sample.image
        return _square(Image.fromarray(sample.image.transpose(1, 2, 0).squeeze()), channels, size)
    with (
        reading(sample.name, "an image", SyntaxError, Image.DecompressionBombError),
        _as_file(sample.image) as file,
    ):
        return _square(_eight_bit_opaque(_upright(file, size)), channels, size)


def decode(samples: list[Sample], channels: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Pixels as [sample, channel, row, column], and a 64-bit digest of each image."""
    images = np.empty((len(samples), channels, size, size), np.uint8)
    with warnings.catch_warnings():
        # Pillow warns of damaged metadata in images that decode well, and of sizes that we refuse.
        warnings.simplefilter("ignore")
        for position, sample in enumerate(samples):
            images[position] = _pixels(sample, channels, size)
    return images, np.frombuffer(b"".join(hashlib.sha256(image.data).digest()[:8] for image in images), "<u8")
