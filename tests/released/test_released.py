"""Each folder here holds what that release stored, without the pictures. Never regenerate one."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch

from fedloom import layout, load_client_model
from fedloom.data.splits import load_partition
from fedloom.files import read_json
from fedloom.layout import RunFiles
from fedloom.pipeline import report
from fedloom.reporting.results import read_results
from fedloom.settings.loading import load_study

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/params.yaml"))


@pytest.fixture(autouse=True, params=RELEASES, ids=lambda folder: folder.name)
def workspace(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "workspace"))
    monkeypatch.delenv("DVC_ROOT", raising=False)


def test_stored_results_give_the_same_summary():
    assert read_results(load_study(layout.PARAMS)).problems == []
    report.main()
    then = pd.read_csv("summary.csv")
    pd.testing.assert_frame_equal(pd.read_csv("report/summary.csv")[then.columns], then)


def test_stored_models_give_the_same_logits():
    for run, logits in read_json(Path("logits.json")).items():
        model = load_client_model(f"results/{run}/seed-0", client=1)
        ramp = torch.linspace(0, 1, model.size**2).view(1, 1, model.size, model.size)
        assert model(ramp)[0].tolist() == pytest.approx(logits, abs=1e-4)


def test_a_stored_partition_has_its_clients_sizes():
    files = RunFiles("cpfl", 0)
    sizes = [len(rows) for rows in load_partition(files.partition).train]
    assert sizes == pd.read_csv(files.clients)["train_samples"].tolist()
