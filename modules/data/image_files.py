"""Images as single files, labelled by their folders or by the user's CSV."""

import re
import sys
import unicodedata
from collections.abc import Iterator

from fedloom.data.discovery import Form, Listing
from fedloom.data.manifest import Entry, read_manifest
from fedloom.data.samples import FileSpan, Part, Sample, Source
from fedloom.errors import UserError

MAX_CLASSES = 30_000
_SPLIT_FOLDER = re.compile(r"(train|training|val|valid|validation|test|testing)/", re.IGNORECASE)
_LEVELS_BY_DEPTH = {1: "class", 2: "client/class"}


def _entries_from_folders(listing: Listing, levels: str | None) -> Iterator[Entry]:
    pooled = all(map(_SPLIT_FOLDER.match, listing.files))

    def folders_of(file: str) -> list[str]:
        return file.split("/")[1 if pooled else 0 : -1]

    first = listing.files[0]
    first_depth = len(folders_of(first))
    names = (levels or _LEVELS_BY_DEPTH.get(first_depth, "class")).split("/")
    for file in listing.files:
        folders = folders_of(file)
        if len(folders) < len(names) or (levels is None and len(folders) > len(names)):
            raise UserError(
                f"data.source: {listing.root / file} does not fit the layout {'/'.join(names)}/image. Move "
                "it, say what the folders name in data.folder_levels, or let data.source name a CSV of "
                "path, label and client"
            )
        named = dict(zip(names, map(sys.intern, folders), strict=False))
        yield Entry(file, named["class"], named.get("client"))


def _composed(name: str) -> str:
    """macOS spells an accent as a letter and a mark; other systems use one character."""
    return unicodedata.normalize("NFC", name)


def _natural_order(name: str) -> tuple[list[str], str]:
    """Puts class 2 before class 10."""
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", name)], name


def read_image_files(listing: Listing, levels: str | None) -> Source:
    if listing.form is Form.MANIFEST:
        entries = read_manifest(listing.root / listing.files[0])
    else:
        entries = list(
            _entries_from_folders(listing, "class" if listing.form is Form.CLASS_FOLDERS else levels)
        )
    if listing.passed_over:
        print(f"Skipped {len(listing.passed_over):,} non-image files, such as {listing.passed_over[0]!r}")
    classes = tuple(sorted({_composed(entry.label) for entry in entries}, key=_natural_order))
    if not 2 <= len(classes) <= MAX_CLASSES:
        raise UserError(
            f"data.source: needs 2 to {MAX_CLASSES:,} classes, and {listing.root} gives {len(classes):,}, "
            f"starting with {classes[0]!r}; check the folder levels or the label column"
        )
    label_of = {name: label for label, name in enumerate(classes)}

    def samples() -> Iterator[Sample]:
        for file, label, client in entries:
            path = str(listing.root / file)
            yield Sample(path, FileSpan(path), label_of[_composed(label)], client and _composed(client))

    return Source(classes, [Part(samples, len(entries))], encoded=True)
