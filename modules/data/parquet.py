"""Parquet shards with the Hugging Face Hub's columns."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from fedloom.data.catalogue import DATASETS
from fedloom.data.discovery import Listing
from fedloom.data.samples import Part, Sample, Source, reading

_IMAGENET_CLASSES = 1000
_BATCH_ROWS = 128
_BUFFER_BYTES = 1 << 20


class _Columns(NamedTuple):
    image: str
    label: str
    owner: str | None = None


_COLUMNS = {
    "cifar10": _Columns("img", "label"),
    "cifar100": _Columns("img", "fine_label"),
    "femnist": _Columns("image", "character", "writer_id"),
    "imagenet64": _Columns("image", "label"),
}


def _row_count(path: Path, name: str) -> int:
    with reading(path, f"parquet of {name}", pa.ArrowException), pq.ParquetFile(path) as file:
        present = file.schema_arrow.names
        for column in filter(None, _COLUMNS[name]):
            if column not in present:
                raise ValueError(f"it has no column '{column}', only {', '.join(present)}")
        return file.metadata.num_rows


def _imagenet_classes(path: Path) -> tuple[str, ...]:
    """The names that the Hub keeps in a shard's metadata, or else the labels' numbers."""
    hub_metadata = json.loads((pq.read_schema(path).metadata or {}).get(b"huggingface", "{}"))
    names = hub_metadata.get("info", {}).get("features", {}).get("label", {}).get("names")
    return tuple(map(str, names or range(_IMAGENET_CLASSES)))


def _sample(name: str, row: dict, columns: _Columns, classes: int) -> Sample:
    image, label = row[columns.image], row[columns.label]
    encoded = image.get("bytes") if isinstance(image, dict) else image
    if not isinstance(encoded, bytes):
        raise ValueError(f"{name} has no encoded image in '{columns.image}'")
    if not isinstance(label, int) or not 0 <= label < classes:
        raise ValueError(f"{name} has the label {label!r}, and labels run from 0 to {classes - 1}")
    if columns.owner and row[columns.owner] is None:
        raise ValueError(f"{name} has no '{columns.owner}'")
    return Sample(name, encoded, label, str(row[columns.owner]) if columns.owner else None)


def _samples(path: Path, columns: _Columns, classes: int) -> Iterator[Sample]:
    # Buffered reading holds a few pages at a time, however large the row groups are.
    with (
        reading(path, "parquet", pa.ArrowException),
        pq.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file,
    ):
        batches = file.iter_batches(_BATCH_ROWS, columns=list(filter(None, columns)), use_threads=False)
        for number, row in enumerate(row for batch in batches for row in batch.to_pylist()):
            yield _sample(f"row {number} of {path}", row, columns, classes)


def read_parquet(name: str, listing: Listing) -> Source:
    counts = {path: _row_count(path, name) for path in map(listing.root.joinpath, listing.files)}
    classes = DATASETS[name].classes or _imagenet_classes(next(iter(counts)))
    parts = [
        Part(partial(_samples, path, _COLUMNS[name], len(classes)), count) for path, count in counts.items()
    ]
    return Source(classes, parts, encoded=True)
