"""The npz batches of Downsampled ImageNet64, relabelled from the devkit's order to sorted WordNet ids."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

import numpy as np

from fedloom.data.discovery import Listing
from fedloom.data.samples import Part, Sample, Source, reading

_SHAPE = (3, 64, 64)
_IMAGE_BYTES = 3 * 64 * 64


def _reading_batch(path: Path) -> AbstractContextManager[None]:
    return reading(path, "a batch of Downsampled ImageNet64", zipfile.BadZipFile, zlib.error, KeyError)


def _wordnet_ids(path: Path) -> dict[int, str]:
    with reading(path, "lines of WordNet id, devkit id and name"):
        lines = filter(None, map(str.split, path.read_text(encoding="utf-8-sig").splitlines()))
        return {int(devkit_id): wordnet_id for wordnet_id, devkit_id, *_ in lines}


def _labels(path: Path, label_of: dict[int, int]) -> list[int]:
    with _reading_batch(path), zipfile.ZipFile(path) as batch, batch.open("labels.npy") as file:
        devkit_ids = np.lib.format.read_array(file, allow_pickle=False).ravel().tolist()
        if unknown := set(devkit_ids) - label_of.keys():
            raise ValueError(f"its label {min(unknown)} is not a devkit id of the class map")
        return [label_of[devkit_id] for devkit_id in devkit_ids]


def _samples(path: Path, labels: list[int]) -> Iterator[Sample]:
    """Reads row by row, since np.load would take a whole batch of 1.6 GB into memory."""
    with _reading_batch(path), zipfile.ZipFile(path) as batch, batch.open("data.npy") as file:
        np.lib.format.read_magic(file)
        shape, column_major, dtype = np.lib.format.read_array_header_1_0(file)
        if shape != (len(labels), _IMAGE_BYTES) or column_major or dtype != np.uint8:
            raise ValueError(
                f"its data, {dtype} {shape}, is not a row of {_IMAGE_BYTES:,} bytes for each label"
            )
        for label in labels:
            yield Sample(str(path), np.frombuffer(file.read(_IMAGE_BYTES), np.uint8).reshape(_SHAPE), label)


def read_downsampled(listing: Listing) -> Source:
    class_map, *batches = map(listing.root.joinpath, listing.files)
    wordnet_ids = _wordnet_ids(class_map)
    classes = tuple(sorted(wordnet_ids.values()))
    label_of = {devkit_id: classes.index(wordnet_id) for devkit_id, wordnet_id in wordnet_ids.items()}
    labels = {path: _labels(path, label_of) for path in batches}
    parts = [Part(partial(_samples, path, held), len(held)) for path, held in labels.items()]
    return Source(classes, parts, encoded=False)
