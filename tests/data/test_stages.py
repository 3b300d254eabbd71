import hashlib
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from PIL import Image

from fedloom import layout
from fedloom.data.catalogue import DATASETS, PinnedFile
from fedloom.data.preprocessing import build_store
from fedloom.data.splits import Partition, load_partition
from fedloom.data.store import open_store, set_aside_private_images
from fedloom.errors import UserError
from fedloom.files import write_json
from fedloom.pipeline import download, partition, preprocess
from fedloom.reporting.partition_picture import draw_partition, holdings_grid
from fedloom.settings.data import DataSettings
from tests.data.made_up import flat, greys, parquet_bytes

HUB_FILE = parquet_bytes("img", [flat(5), flat(6)], label=[3, 8])


def plan_data(**data):
    for stage in ("download", "preprocess"):
        write_json(layout.stage_plan(stage), {"settings": {"data": data}})


@pytest.fixture
def hub(monkeypatch):
    """Answers each request with the next (status, body, announced length) of `replies`."""

    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            server.paths.append(self.path)
            status, body, length = server.replies.pop(0)
            self.send_response(status)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

    pinned = PinnedFile(DATASETS["cifar10"].pinned[0].path, hashlib.sha256(HUB_FILE).hexdigest())
    monkeypatch.setitem(DATASETS, "cifar10", replace(DATASETS["cifar10"], pinned=(pinned,)))
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        server.replies, server.paths = [], []
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_bad_downloads_are_refused_and_the_next_good_one_works(hub):
    size = len(HUB_FILE)
    bad_replies = {
        "ended after": (200, HUB_FILE[: size // 2], size),
        "HTML": (200, b"<html>", 6),
        "404": (404, b"", 0),
        "SHA-256": (200, HUB_FILE[:-1] + b"x", size),
    }
    plan_data(name="cifar10")
    for cause, reply in bad_replies.items():
        hub.replies.append(reply)
        with pytest.raises(UserError, match=f"{cause}.*data.source"):
            download.main()
        assert list(layout.DOWNLOADS.iterdir()) == []
    hub.replies.append((200, HUB_FILE, size))
    download.main()
    preprocess.main()
    assert greys(open_store(layout.STORE)) == [5, 6]
    assert hub.paths[-1] == (
        "/datasets/uoft-cs/cifar10/resolve/0b2714987fa478483af9968de7c934580d0bb9a2"
        "/plain_text/train-00000-of-00001.parquet"
    )


def test_a_local_copy_is_not_downloaded(hub, tmp_path):
    (tmp_path / "train.parquet").write_bytes(HUB_FILE)
    plan_data(name="cifar10", source=str(tmp_path))
    download.main()
    preprocess.main()
    assert hub.paths == []
    assert layout.DOWNLOADS.is_dir()
    assert open_store(layout.STORE).labels.tolist() == [3, 8]


def test_digits_go_through_the_three_stages(capsys):
    files = layout.RunFiles("a", 0)
    plan_data(name="digits")
    sections = {"data": {"limit": 500}, "partition": {"scheme": "iid", "clients": 5}}
    write_json(layout.stage_plan("partition", "a"), {"settings": sections})
    download.main()
    preprocess.main()
    partition.main(files)
    assert [len(rows) for rows in load_partition(files.partition).test] == [25] * 5
    assert files.partition_picture.read_bytes().startswith(b"\x89PNG")
    assert "500 images on 5 clients, 100 to 100 each" in capsys.readouterr().out


def test_the_picture_counts_each_clients_classes_and_loses_none_when_merging():
    assert holdings_grid([np.array([0, 0, 2]), np.array([1])], 3).tolist() == [[2, 0], [0, 1], [1, 0]]
    grid = holdings_grid([np.array([0])] * 3596 + [np.array([999] * 7)], 1000)
    assert grid.shape == (250, 400)
    assert grid[-1, -1] == 7


def test_class_names_are_never_read_as_formulas(tmp_path):
    rows, names = [np.array([0]), np.array([1])], (r"$\nonsense{$", "<script>" * 40)
    draw_partition(Partition(rows, rows, rows, 1), np.arange(2), names, r"$\nonsense{$", tmp_path / "a.png")
    with Image.open(tmp_path / "a.png") as picture:
        assert picture.width == 1200


@pytest.mark.parametrize("private", [False, True])
def test_private_pixels_lie_outside_the_folder_that_dvc_pushes(tmp_path, private):
    folder = tmp_path / "store"
    build_store(DataSettings(), None, folder, tmp_path / "scratch", "key")
    before = np.array(open_store(folder).images)
    set_aside_private_images(folder, private)
    assert (sum(path.stat().st_size for path in folder.iterdir()) < before.nbytes) == private
    expected = before.tobytes() if private else (folder / "placeholder").read_bytes()
    assert (tmp_path / "private-images.bin").read_bytes() == expected
    assert (open_store(folder).images == before).all()
