"""Small sources and stores for the tests, in the layouts that the real ones have."""

import io
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from fedloom.data.store import DatasetInfo, Store


def encoded(image, format="PNG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, format, **options)
    return file.getvalue()


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


def flat(value, size=32):
    """A grey PNG, to be recognised by any one of its pixels."""
    return encoded(np.full((size, size), value, np.uint8))


def greys(store):
    return store.images[:, 0, 0, 0].tolist()


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def tar_bytes(members, mode="w"):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode=mode) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def parquet_bytes(image_column, images, **columns):
    file = io.BytesIO()
    cells = [{"bytes": image, "path": None} for image in images]
    pq.write_table(pa.table({image_column: cells, **columns}), file)
    return file.getvalue()


def store_bytes(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def labelled_store(class_sizes, owner_sizes=(), row_order_seed=None):
    """A store without pixels. An image's digest is its row number before any shuffling."""
    labels = np.repeat(np.arange(len(class_sizes)), class_sizes)
    owners = np.repeat(np.arange(len(owner_sizes)), owner_sizes) if owner_sizes else np.full(len(labels), -1)
    rows = np.arange(len(labels))
    if row_order_seed is not None:
        rows = np.random.default_rng(row_order_seed).permutation(rows)
    info = DatasetInfo("made-up", 1, 32, tuple(map(str, range(len(class_sizes)))), (0.5,), (0.5,), "")
    owner_names = tuple(map(str, range(len(owner_sizes))))
    return Store(info, np.empty(0), labels[rows], owners[rows], owner_names, rows.astype(np.uint64))
