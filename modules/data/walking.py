"""Listing a source's files in a fixed order, without what operating systems leave behind."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from fedloom.errors import UserError

# HEIC cannot be decoded; it is listed so that such photos are refused by name and not passed over.
_IMAGE_SUFFIX = re.compile(r"\.(jpe?g|jpe|jfif|png|bmp|gif|tiff?|webp|p[bgp]m|avif|hei[cf])$", re.IGNORECASE)
_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir"}


def is_clutter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _CLUTTER


def is_image(name: str) -> bool:
    return _IMAGE_SUFFIX.search(name) is not None


def walk(folder: Path, prefix: str = "", above: tuple[Path, ...] = ()) -> Iterator[str]:
    """Paths relative to `folder`, with `/`. They are text, as a million Path objects are slow and large."""
    real = folder.resolve()
    if real in above:
        raise UserError(f"{folder} is a link to a folder above it; remove the link")
    try:
        with os.scandir(folder) as listing:
            entries = sorted((entry.name, entry.is_dir()) for entry in listing if not is_clutter(entry.name))
    except OSError as error:
        raise UserError(f"data.source: cannot list {folder}: {error.strerror}") from error
    for name, is_folder in entries:
        if is_folder:
            yield from walk(folder / name, f"{prefix}{name}/", (*above, real))
        else:
            yield prefix + name
