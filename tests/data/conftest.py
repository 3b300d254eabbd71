import itertools

import pytest

from fedloom.data.preprocessing import build_store
from fedloom.data.store import open_store
from fedloom.settings.data import DataSettings


@pytest.fixture(autouse=True)
def own_workspace(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("workspace"))
    for variable in ("DVC_ROOT", "FEDLOOM_DATA"):
        monkeypatch.delenv(variable, raising=False)


@pytest.fixture
def preprocess(tmp_path_factory):
    folder, numbers = tmp_path_factory.mktemp("stores"), itertools.count()

    def run(name, source, **settings):
        target = folder / str(next(numbers))
        build_store(
            DataSettings(name=name, **settings), source, target, folder / "scratch", target.name, workers=1
        )
        return open_store(target)

    return run
