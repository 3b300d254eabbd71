import contextlib
import errno
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest

from fedloom.data import preprocessing
from fedloom.data.store import IMAGES, DatasetInfo, describe_store, open_store
from fedloom.data.store_writer import StoreWriter
from fedloom.errors import UserError
from fedloom.files import read_json, write_json
from fedloom.settings.data import DataSettings
from tests.data.made_up import flat, parquet_bytes, store_bytes, write_files

STORE, SCRATCH = Path("store"), Path("scratch")
STALLS_BEFORE_THIRD_CHECKPOINT = """
import pathlib, sys, time
from fedloom.data import preprocessing
from fedloom.settings.data import DataSettings

def checkpoint(writer, real=preprocessing.StoreWriter.checkpoint):
    if writer.count > 16:
        pathlib.Path("stalled").touch()
        time.sleep(60)
    real(writer)

preprocessing.StoreWriter.checkpoint = checkpoint
preprocessing.CHECKPOINT_SECONDS, preprocessing._CHUNK_BYTES = 0, 8000
paths = map(pathlib.Path, sys.argv[1:])
preprocessing.build_store(DataSettings(name="femnist"), *paths, key="key", workers=2)
"""


def shard(numbers, label=0):
    writers = [f"writer{9 - number // 5}" for number in numbers]
    return parquet_bytes("image", map(flat, numbers), writer_id=writers, character=[label] * len(numbers))


def build(source, target=STORE, key="key"):
    preprocessing.build_store(DataSettings(name="femnist"), source, target, SCRATCH, key, workers=1)
    return store_bytes(target)


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(preprocessing, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(preprocessing, "_CHUNK_BYTES", 8000)
    return write_files(
        tmp_path, {f"{part}.parquet": shard(range(10 * part, 10 * part + 10)) for part in range(4)}
    )


@pytest.fixture
def unbroken(source):
    return build(source, Path("unbroken"))


def fill_the_disk(source, monkeypatch, after):
    def checkpoint(writer, real=StoreWriter.checkpoint):
        if writer.count > after:
            raise OSError(errno.ENOSPC, "No space left on device")
        real(writer)

    with monkeypatch.context() as patch:
        patch.setattr(StoreWriter, "checkpoint", checkpoint)
        with pytest.raises(UserError, match="No space left"):
            build(source)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_ended(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


def test_a_killed_run_leaves_no_workers_and_continues_to_the_same_bytes(source, unbroken, capsys):
    command = [sys.executable, "-c", STALLS_BEFORE_THIRD_CHECKPOINT, source, STORE, SCRATCH]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(Path("stalled").exists)
            workers = psutil.Process(process.pid).children()
        finally:
            process.kill()
    assert len(workers) >= 2
    wait_until(lambda: all(map(has_ended, workers)))
    assert build(source) == unbroken
    assert "Continuing after the 16 images" in capsys.readouterr().out
    assert not (SCRATCH / "femnist").exists()


@pytest.mark.parametrize("after", [0, 8, 32])
def test_a_full_disk_is_reported_and_the_run_continues(source, unbroken, monkeypatch, capsys, after):
    fill_the_disk(source, monkeypatch, after)
    assert not STORE.exists()
    assert build(source) == unbroken
    assert (f"after the {after} images" in capsys.readouterr().out) == (after > 0)


def test_changed_data_starts_afresh(source, monkeypatch):
    fill_the_disk(source, monkeypatch, 16)
    write_files(source, {"0.parquet": shard(range(10), label=5)})
    build(source, key="changed")
    assert open_store(STORE).labels.tolist() == [5] * 10 + [0] * 30
    assert not (SCRATCH / "femnist").exists()


def test_parallel_runs_do_not_disturb_each_other(source, unbroken):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda name: build(source, Path(name)), "abc")) == [unbroken] * 3


def test_the_digest_follows_pixels_labels_and_owners_but_not_their_order(tmp_path, preprocess):
    def digest(greys=(1, 2, 3), labels=(0, 0, 1), writers="aab"):
        content = parquet_bytes("image", map(flat, greys), writer_id=list(writers), character=list(labels))
        return preprocess("femnist", write_files(tmp_path, {"a.parquet": content})).info.digest

    assert digest() == digest((3, 1, 2), (1, 0, 0), "baa")
    assert len({digest(), digest(greys=(1, 2, 4)), digest(labels=(0, 1, 0)), digest(writers="aba")}) == 4


def test_a_store_larger_than_memory_opens_writable_and_stays_unchanged(tmp_path):
    count = 2 * (psutil.virtual_memory().total + psutil.swap_memory().total) // 2**24
    with (tmp_path / IMAGES).open("wb") as sparse:
        sparse.truncate(count * 2**24)
    zeros = np.zeros(count, np.int64)
    describe_store(tmp_path, DatasetInfo("huge", 1, 2**12, ("a",), (0,), (1,), ""), zeros, zeros, zeros, [])
    images = open_store(tmp_path).images
    images[-1, 0, 0, 0] = 7
    assert isinstance(images, np.memmap)
    assert open_store(tmp_path).images[-1, 0, 0, 0] == 0
    (tmp_path / IMAGES).unlink()


def test_a_missing_cut_or_newer_store_is_refused(source):
    with pytest.raises(UserError, match="dvc repro"):
        open_store(STORE)
    build(source)
    (STORE / IMAGES).write_bytes(b"x")
    with pytest.raises(UserError, match="does not hold its 40 images"):
        open_store(STORE)
    write_json(STORE / "store.json", read_json(STORE / "store.json") | {"format": 2})
    with pytest.raises(UserError, match="format version 2"):
        open_store(STORE)
