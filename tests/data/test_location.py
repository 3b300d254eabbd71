import os
import subprocess
import sys
import time

import pytest

from fedloom.data.location import resolve_source, source_fingerprint
from fedloom.errors import UserError
from fedloom.settings.data import DataSettings
from tests.data.made_up import write_files


def test_sources_resolve_from_home_workspace_and_collection(tmp_path, monkeypatch):
    for variable, folder in {"HOME": "home", "DVC_ROOT": "root", "FEDLOOM_DATA": "all"}.items():
        (tmp_path / folder / "cifar10").mkdir(parents=True)
        monkeypatch.setenv(variable, str(tmp_path / folder))
    assert resolve_source(DataSettings(name="cifar10", source="~/cifar10")) == tmp_path / "home/cifar10"
    assert resolve_source(DataSettings(name="cifar10", source="cifar10")) == tmp_path / "root/cifar10"
    assert resolve_source(DataSettings(name="cifar10")) == tmp_path / "all/cifar10"
    assert resolve_source(DataSettings(name="cifar100")) is None


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"name": "imagenet64"}, r"image-net\.org"),
        ({"name": "folder"}, "class/image"),
        ({"name": "cifar10", "source": "~nobody-at-all/x"}, "does not exist"),
    ],
)
def test_a_missing_source_says_what_to_supply(keys, message):
    with pytest.raises(UserError, match=message):
        resolve_source(DataSettings(**keys))


@pytest.mark.parametrize("source", ["photos", "lists/all.csv"])
def test_the_fingerprint_follows_exactly_the_files_that_are_read(tmp_path, source):
    write_files(
        tmp_path, {"photos/cat/a.png": b"one", "lists/all.csv": b"path,label\n../photos/cat/a.png,cat"}
    )
    data, image = DataSettings(name="folder", source=str(tmp_path / source)), tmp_path / "photos/cat/a.png"
    before, status = source_fingerprint(data), image.stat()
    write_files(
        tmp_path, dict.fromkeys(["photos/.DS_Store", "photos/cat/Thumbs.db", "photos/notes.txt"], b"x")
    )
    assert source_fingerprint(data) == before

    while image.stat().st_ctime_ns == status.st_ctime_ns:
        time.sleep(0.01)
        image.write_bytes(b"two")
        os.utime(image, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert source_fingerprint(data) != before


@pytest.mark.parametrize(
    ("modules", "unwanted"),
    [
        ("fedloom.data.location", {"numpy", "PIL", "pyarrow"}),
        (
            "fedloom.data.store, fedloom.data.splits",
            {"PIL", "pyarrow", "pydantic", "fedloom.data.partitioning"},
        ),
        ("fedloom.pipeline.download, fedloom.pipeline.preprocess", {"pyarrow", "sklearn"}),
    ],
)
def test_imports_stay_light(modules, unwanted):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)"], text=True
    )
    assert not set(loaded.split()) & {"torch", *unwanted}
