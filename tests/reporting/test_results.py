import shutil

import pytest

from fedloom.layout import RunFiles
from fedloom.reporting.results import read_results
from tests.reporting.synthetic import edit_json, make_study, write_params

FILES = RunFiles("a", 0)


@pytest.mark.parametrize(
    ("change", "state"),
    [
        ({"train": {"lr": 0.5}}, "left out: training is stale (train.lr changed)"),
        ({"evaluate": {"bounds": True}}, "left out: evaluation is stale (bounds changed)"),
        ({"cam": {"images": 2}}, "reported without CAM: CAM is stale (images changed)"),
    ],
)
def test_results_of_other_settings_are_not_reported(change, state):
    make_study({"a": {}})
    results = read_results(write_params({"a": change}))
    assert [problem.state for problem in results.problems] == [state]
    assert bool(results.finished) == ("cam" in change)
    assert all(list(result.pictures) == ["partition"] for result in results.trained)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda: shutil.rmtree(FILES.folder), "training has not finished"),
        (lambda: FILES.history.unlink(), "training has not finished"),
        (lambda: FILES.metrics.unlink(), "evaluation has not finished"),
        (lambda: FILES.clients.unlink(), "evaluation has not finished"),
        (lambda: FILES.metrics.write_text('{"test_acc'), "metrics.json is damaged"),
        (lambda: edit_json(FILES.record, key="0123"), "it describes an earlier training"),
        (lambda: edit_json(FILES.record, format=2), "upgrade fedloom"),
    ],
)
def test_one_bad_folder_costs_only_its_run(damage, reason):
    study = make_study({"a": {}, "b": {}})
    damage()
    results = read_results(study)
    assert list(results.finished) == ["b"]
    assert reason in str(results.problems[0])


def test_only_the_studys_runs_and_seeds_are_read():
    make_study({"a": {}, "removed": {}}, seeds=(0, 1))
    harmless = {"paper": {"test_accuracy": 0.9}, "compute": {"checkpoint_seconds": 5}}
    results = read_results(write_params({"a": harmless}, seeds=(1,)))
    assert ([result.name for result in results.trained], results.problems) == (["a, seed 1"], [])
