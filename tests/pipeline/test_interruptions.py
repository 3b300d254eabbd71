import os
import resource
import shutil
import signal
import socket
import time

import psutil
import pytest
import torch

from fedloom.errors import UserError
from fedloom.federation.tensor_files import read_tensors, write_tensors
from tests.pipeline.workspace import SMALL, Workspace

pytestmark = pytest.mark.xdist_group("interruptions")

TRAIN = ("fedloom", "stage", "train", "main", "0")
PARAMS = SMALL | {
    "method": {"name": "fedpac"},
    "train": SMALL["train"] | {"rounds": 24},
    "stability": {"perturb": "every_client"},
    "compute": {"accelerator": "cpu", "checkpoint_seconds": 0, "workers": 2},
}


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("unbroken"))
    space.prepare(PARAMS)
    space.run(*TRAIN)
    return space


@pytest.fixture
def space(unbroken, tmp_path):
    leave = shutil.ignore_patterns(".fedloom", "ml*", "models", "history.csv", "run.json")
    shutil.copytree(unbroken.folder, tmp_path / "work", ignore=leave)
    return Workspace(tmp_path / "work")


def wait_for_new_checkpoint(space, process):
    def stamps():
        return {
            path.stat().st_mtime_ns
            for path in space.folder.glob(".fedloom/checkpoints/*/progress.safetensors")
        }

    before, deadline = stamps(), time.monotonic() + 200
    while stamps() <= before:
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def interrupt(space, number):
    process = space.start(*TRAIN)
    wait_for_new_checkpoint(space, process)
    process.send_signal(number)
    output, _ = process.communicate(timeout=100)
    assert process.returncode
    assert "Traceback" not in output


def test_each_kind_of_interruption_resumes_to_the_same_bits_and_one_mlflow_run(space, unbroken):
    for number in (signal.SIGKILL, signal.SIGINT, signal.SIGTERM):
        interrupt(space, number)
    (folder,) = (space / ".fedloom/checkpoints").iterdir()
    (folder / "progress.partial").write_bytes(b"cut off while it was written")
    assert "Resuming after round" in space.run(*TRAIN)
    assert space.outcome() == unbroken.outcome()
    (run,) = space.tracked()
    assert (run.info.status, space.steps(run)) == ("FINISHED", list(range(1, 25)))


def test_a_changed_setting_starts_afresh(space):
    interrupt(space, signal.SIGKILL)
    space.write_params(PARAMS | {"train": PARAMS["train"] | {"rounds": 1}})
    space.run("fedloom", "stage", "plan")
    assert "Resuming" not in space.run(*TRAIN)
    assert len(space.outcome()[1]) == 1


def test_a_failed_write_keeps_the_last_checkpoint(tmp_path):
    path = tmp_path / "progress.safetensors"
    write_tensors(path, {"old": torch.ones(3)})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**20, limits[1]))
    try:
        with pytest.raises(UserError, match=r"cannot write .*Make room"):
            write_tensors(path, {"new": torch.ones(2**20)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(read_tensors(path)) == ["old"]
    assert list(tmp_path.iterdir()) == [path]


def start_nodes(space):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = str(listener.getsockname()[1])
    loopback = next(
        name for name, own in psutil.net_if_addrs().items() if any(a.address == "127.0.0.1" for a in own)
    )
    meeting = {
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": port,
        "GLOO_SOCKET_IFNAME": loopback,
        "OMP_NUM_THREADS": "1",
    }
    return [space.start(*TRAIN, NODE_RANK=str(node), **meeting) for node in (0, 1)]


def test_two_nodes_survive_a_killed_rank_and_agree_with_one(space, unbroken):
    space.write_params(PARAMS | {"compute": PARAMS["compute"] | {"nodes": 2, "workers": 1}})
    space.run("fedloom", "stage", "plan")
    first, second = start_nodes(space)
    wait_for_new_checkpoint(space, first)
    os.killpg(second.pid, signal.SIGKILL)
    for node in (first, second):
        node.communicate(timeout=100)
        assert node.returncode

    nodes = start_nodes(space)
    outputs = [node.communicate(timeout=200)[0] for node in nodes]
    assert [node.returncode for node in nodes] == [0, 0], outputs
    assert "Resuming after round" in outputs[0]
    for ours, alone in zip(space.outcome()[1], unbroken.outcome()[1], strict=True):
        assert ours == pytest.approx(alone, rel=1e-3)
    (run,) = space.tracked()
    assert space.steps(run) == list(range(1, 25))
