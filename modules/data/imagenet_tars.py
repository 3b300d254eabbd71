"""ImageNet's tar for each class, inside the official train tar or as files of their own."""

import re
import tarfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from fedloom.data.archives import regular_files
from fedloom.data.discovery import WORDNET_ID, Form, Listing
from fedloom.data.samples import FileSpan, Part, Sample, Source, reading
from fedloom.data.walking import is_image


def _inner_tars(path: Path) -> dict[str, FileSpan]:
    expected = "ImageNet's uncompressed train tar"
    with reading(path, expected, tarfile.TarError), tarfile.open(path, "r:") as archive:
        spans = {
            name.removesuffix(".tar"): FileSpan(str(path), member.offset_data)
            for name, member in regular_files(archive)
            if re.fullmatch(rf"{WORDNET_ID}\.tar", name)
        }
        if not spans:
            raise ValueError("it holds no tar for each class, such as n01440764.tar")
        return spans


def _samples(span: FileSpan, wordnet_id: str, label: int) -> Iterator[Sample]:
    where = f"{wordnet_id} in {span.path}"
    with reading(where, "a tar of images", tarfile.TarError), Path(span.path).open("rb") as file:
        # Opened at this position, the inner tar gives its members' offsets within the outer file.
        file.seek(span.offset)
        with tarfile.open(fileobj=file, mode="r:") as archive:
            for name, member in regular_files(archive):
                if is_image(name):
                    yield Sample(
                        f"{name} of {where}", FileSpan(span.path, member.offset_data, member.size), label
                    )


def read_class_tars(listing: Listing) -> Source:
    if listing.form is Form.TAR_OF_TARS:
        spans = _inner_tars(listing.root / listing.files[0])
    else:
        spans = {Path(file).stem: FileSpan(str(listing.root / file)) for file in listing.files}
    classes = tuple(sorted(spans))
    parts = [Part(partial(_samples, spans[name], name, label)) for label, name in enumerate(classes)]
    return Source(classes, parts, encoded=True)
