"""CIFAR's pickled batches, in the official archive or in the folder that it unpacks to."""

import pickle
import tarfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from fedloom.data.archives import regular_files
from fedloom.data.catalogue import DATASETS
from fedloom.data.discovery import CIFAR_BATCHES, Form, Listing
from fedloom.data.samples import Part, Sample, Source, reading

_LABEL_KEYS = {"cifar10": "labels", "cifar100": "fine_labels"}
_ARRAY_BUILDERS = {
    ("numpy", "ndarray"),
    ("numpy", "dtype"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.numeric", "_frombuffer"),
    ("_codecs", "encode"),  # how Python 3 writes bytes under protocol 2
}


class _ArrayUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        current_module = module.replace("numpy.core", "numpy._core")
        if (current_module, name) not in _ARRAY_BUILDERS:
            raise pickle.UnpicklingError(f"it names {module}.{name}, and only arrays are loaded")
        return super().find_class(current_module, name)


def _batch(file: IO[bytes], where: str, name: str) -> list[Sample]:
    with reading(where, f"a batch of {name}", pickle.UnpicklingError, LookupError, TypeError, AttributeError):
        loaded = _ArrayUnpickler(file, encoding="latin1").load()
        batch = {key.decode() if isinstance(key, bytes) else key: value for key, value in loaded.items()}
        pixels, labels = batch["data"], batch[_LABEL_KEYS[name]]
        if pixels.dtype != np.uint8 or pixels.shape != (len(labels), 3 * 32 * 32):
            raise ValueError("its data is not a row of 3,072 bytes for each label")
        if not set(labels) <= set(range(len(DATASETS[name].classes))):
            raise ValueError("it has labels beyond the dataset's classes")
        return [
            Sample(where, row.reshape(3, 32, 32), label) for row, label in zip(pixels, labels, strict=True)
        ]


def _from_file(path: Path, name: str) -> list[Sample]:
    with reading(path, f"a batch of {name}"), path.open("rb") as file:
        return _batch(file, str(path), name)


def _from_archive(path: Path, name: str) -> Iterator[Sample]:
    missing = set(CIFAR_BATCHES[name])
    with reading(path, f"the archive of {name}", tarfile.TarError, zlib.error), tarfile.open(path) as archive:
        for base_name, member in regular_files(archive):
            if base_name in missing and (file := archive.extractfile(member)):
                missing.remove(base_name)
                yield from _batch(file, f"{member.name} in {path}", name)
        if missing:
            raise ValueError(f"it lacks {', '.join(sorted(missing))}")
        # gzip compares its checksum only at the very end of the stream.
        assert archive.fileobj is not None
        archive.fileobj.read(tarfile.RECORDSIZE * 100)


def read_cifar(name: str, listing: Listing) -> Source:
    read = _from_archive if listing.form is Form.CIFAR_ARCHIVE else _from_file
    parts = [Part(partial(read, listing.root / file, name)) for file in listing.files]
    return Source(DATASETS[name].classes, parts, encoded=False)
