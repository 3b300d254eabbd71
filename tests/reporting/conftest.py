import shutil
import socket
import subprocess
import time
import urllib.request

import pytest

from fedloom.reporting import live, store


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    root = tmp_path / "étude 100%20 #1"
    root.mkdir()
    monkeypatch.chdir(root)
    monkeypatch.delenv("DVC_ROOT", raising=False)
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    monkeypatch.setattr(live, "BATCH_SECONDS", 0.02)
    return root


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DVC_ROOT", str(tmp_path_factory.mktemp("store")))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        store.prepare_store()
        return store.database()


@pytest.fixture
def database(workspace, empty_database):
    """Copying MLflow's schema is much quicker than building it."""
    return shutil.copy(empty_database, store.database())


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def serve(port):
    """Starts a command and returns its process once it answers on `port`."""
    started = []

    def start(command, **options):
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
        started.append(process)
        deadline = time.monotonic() + 120
        while True:
            try:
                urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5).close()
                return process
            except OSError:
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.1)

    yield start
    for process in started:
        process.terminate()
        process.wait(30)
        process.stdout.close()
