"""FEMNIST as the JSON files of LEAF's scripts."""

import hashlib
import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fedloom.data.catalogue import DATASETS
from fedloom.data.discovery import Listing
from fedloom.data.samples import Part, Sample, Source, reading

_CLASSES = DATASETS["femnist"].classes


def _compact(entry: dict[str, Any]) -> Any:
    """Packs each writer as soon as it is parsed: as Python floats, one file's pixels take half a gigabyte."""
    if entry.keys() != {"x", "y"}:
        return entry
    pixels = np.array(entry["x"], np.float32).reshape(len(entry["y"]), 1, 28, 28)
    if not ((pixels >= 0) & (pixels <= 1)).all():
        raise ValueError("its pixels are not all between 0 and 1")
    if not set(entry["y"]) <= set(range(len(_CLASSES))):
        raise ValueError(f"its labels are not all between 0 and {len(_CLASSES) - 1}")
    return {"x": np.rint(pixels * 255).astype(np.uint8), "y": entry["y"]}


def _file_samples(path: Path) -> list[Sample]:
    with reading(path, "LEAF's JSON", KeyError, TypeError, AttributeError):
        writers = json.loads(path.read_bytes(), object_hook=_compact)["user_data"]
        return [
            Sample(str(path), image, label, writer)
            for writer, held in writers.items()
            for image, label in zip(held["x"], held["y"], strict=True)
        ]


def _distinct_samples(paths: list[Path]) -> Iterator[Sample]:
    """LEAF repeats one image of each writer, and its split may put the copies in different files."""
    seen, repeats = set(), 0
    for path in paths:
        for sample in _file_samples(path):
            identity = hashlib.sha256(
                f"{sample.owner} {sample.label}".encode() + np.asarray(sample.image).tobytes()
            )
            if identity.digest() in seen:
                repeats += 1
            else:
                seen.add(identity.digest())
                yield sample
    print(f"Removed {repeats:,} duplicate images")


def read_leaf(listing: Listing) -> Source:
    paths = [listing.root / file for file in listing.files]
    return Source(_CLASSES, [Part(partial(_distinct_samples, paths))], encoded=False)
