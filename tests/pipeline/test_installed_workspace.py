"""A user's days with an installed wheel, in order. Each test leaves the workspace to the next."""

import copy
import csv
import json
import shutil
import subprocess
import sys
import sysconfig
import time
import venv

import pytest
from ruamel.yaml import YAML

from tests.pipeline.workspace import ROOT, SMALL, Workspace, documented

pytestmark = pytest.mark.xdist_group("installed")

RING = {"method": {"name": "dpfl", "topology": "ring"}, "stability": {"perturb": "one_sample"}}
OWN = {
    key: value
    for block in documented("docs/extending.md", "yaml")
    for run in YAML(typ="safe").load(block)["runs"].values()
    for key, value in run.items()
}
PARAMS = SMALL | {"runs": {"lr0.01": RING | {"train": {"lr": 0.01}}, "mine": OWN}}


def stages_of(run, *stages):
    return {f"{stage}@{run}-0" for stage in stages or ("partition", "train", "evaluate", "cam")}


def edited(**sections):
    params = copy.deepcopy(PARAMS)
    for name, changes in sections.items():
        params[name] = params.get(name, {}) | changes
    return params


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The wheel in an environment of its own, which borrows the libraries of this one."""
    folder = tmp_path_factory.mktemp("installed")
    (folder / "source").mkdir()
    for name in ("modules", "pipeline", "studies"):
        shutil.copytree(ROOT / name, folder / "source" / name, symlinks=True)
    for name in ("pyproject.toml", "README.md", "dvc.yaml", "params.yaml"):
        shutil.copy(ROOT / name, folder / "source")
    venv.create(folder / "env", symlinks=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "env/bin/python", "--quiet"]
    (packages,) = (folder / "env").glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    subprocess.run([*pip, "install", *offline, folder / "source"], check=True, capture_output=True)
    return folder / "env/bin", packages / "fedloom"


@pytest.fixture(scope="module")
def workspace(installed, tmp_path_factory):
    space = Workspace(tmp_path_factory.mktemp("work") / "my study", installed[0])
    space.run("fedloom", "init", ".")
    space.shipped = space.run("fedloom", "check")
    for name in ("modules", "pipeline"):
        (space / name).mkdir()
        (space / name / "__init__.py").write_text("raise SystemExit('the wrong package')")
    for block in documented("docs/extending.md", "python"):
        (space / block.split()[1]).write_text(block)
    space.write_params(PARAMS)
    space.first = space.repro()
    return space


def test_init_gives_the_checkouts_files_and_never_overwrites(workspace):
    assert "4 trainings" in workspace.shipped
    assert (workspace / "dvc.yaml").read_text() == (ROOT / "dvc.yaml").read_text()
    assert {path.name for path in (workspace / "studies").iterdir()} == {
        path.name for path in (ROOT / "studies").iterdir()
    }
    assert workspace.run("dvc", "config", "core.analytics").strip() == "false"
    assert "nothing was changed" in workspace.run("fedloom", "init", ".", fails=True)


def test_every_stage_runs_and_the_saved_models_give_the_historys_figures(workspace):
    assert workspace.first == {"download", "preprocess", "report", *stages_of("lr0.01"), *stages_of("mine")}
    for run in PARAMS["runs"]:
        last, metrics = workspace.outcome(run)[1][-1], workspace.result("metrics.json", run)
        for name in last.keys() - {"bytes_sent"}:
            assert metrics[name] == pytest.approx(last[name], rel=1e-3, abs=1e-5), name
        clients = list(
            csv.DictReader((workspace / f"results/{run}/seed-0/clients.csv").read_text().splitlines())
        )
        assert sum(int(row["train_samples"]) + int(row["test_samples"]) for row in clients) == 240
        assert (workspace / f"results/{run}/seed-0/cam/cam.png").is_file()
    assert workspace.result("metrics.json", "lr0.01")["graph_lambda"] == pytest.approx(2 / 3)
    assert not list((workspace / ".fedloom/checkpoints").iterdir())
    assert "lr0.01" in (workspace / "report/index.html").read_text()
    assert "test_accuracy_worst_tenth" in workspace.run("dvc", "metrics", "show", "--json")
    assert "history.csv" in workspace.run("dvc", "plots", "show", "--json")
    assert "is empty" not in workspace.output
    assert f"{metrics['test_accuracy']:.3f}" in workspace.run("fedloom", "summary")


def test_the_documented_method_is_short_and_its_model_loads(workspace, installed):
    assert len((workspace / "my_method.py").read_text().splitlines()) < 40
    assert len(json.loads(workspace.run(installed[0] / "python", "use_model.py").replace("'", '"'))) == 5


def test_a_deleted_mlflow_store_is_filled_again_and_nothing_else_runs(workspace):
    (workspace / "mlflow.db").unlink()
    assert workspace.repro() == set()
    runs = workspace.tracked()
    assert {(run.info.run_name, run.info.status) for run in runs} == {
        ("lr0.01, seed 0", "FINISHED"),
        ("mine, seed 0", "FINISHED"),
    }
    assert [workspace.steps(run) for run in runs] == [[1, 2, 3]] * 2
    assert "; 0 updated" in workspace.run("fedloom", "sync")


def test_evaluation_settings_retrain_nothing_and_undoing_restores_from_the_cache(workspace):
    workspace.write_params(edited(runs={"lr0.01": PARAMS["runs"]["lr0.01"] | {"evaluate": {"bounds": True}}}))
    assert workspace.repro("cam@mine-0") == set()
    assert workspace.repro() == {"evaluate@lr0.01-0", "report"}
    results = workspace.result("analysis/evaluation.json", "lr0.01")["bounds"]["results"]
    assert [(own["name"], own["unmet"][0]) for own in results] == [
        (f"D-PFL ({k})", "train.lr_schedule: inverse") for k in (10, 11)
    ]
    workspace.write_params(PARAMS)
    assert workspace.repro() == set()
    assert "bounds" not in workspace.result("analysis/evaluation.json", "lr0.01")


def test_bad_settings_stop_before_any_work(workspace):
    workspace.write_params(edited(train={"epoch": 2}))
    assert workspace.repro(fails=True) == set()
    assert "train.epoch: unknown key; did you mean epochs?" in workspace.output
    assert "Traceback" not in workspace.output


def test_a_new_run_alone_trains_and_its_failure_does_not_cost_the_others(workspace):
    exploding = {"model": {"norm": "none"}, "train": {"lr": 1e6, "clip_norm": None, "epochs": 5}}
    workspace.write_params(edited(runs={"exploding": exploding}))
    assert workspace.repro("--keep-going", fails=True) == stages_of("exploding", "partition", "train")
    assert "Traceback" not in workspace.output
    workspace.run("fedloom", "report")
    page = (workspace / "report/index.html").read_text()
    assert "diverged in round 1: client" in page
    assert "lr0.01" in page
    assert [run.info.status for run in workspace.tracked() if "exploding" in run.info.run_name] == ["FAILED"]
    workspace.write_params(PARAMS)
    assert workspace.repro() <= {"report"}


def test_a_second_clone_pulls_results_and_their_mlflow_runs(workspace, installed, tmp_path):
    workspace.run("dvc", "remote", "add", "--default", "store", str(tmp_path / "remote"))
    workspace.run("git", "add", "--all")
    workspace.run("git", "commit", "--message", "Results")
    workspace.run("dvc", "push", "--run-cache")
    clone = Workspace(tmp_path / "clone", installed[0])
    clone.run("git", "clone", str(workspace.folder), ".")
    clone.run("dvc", "pull")
    assert clone.repro() <= {"report"}  # the first workspace still has the folder of a removed run
    assert clone.outcome("mine") == workspace.outcome("mine")
    assert len(clone.tracked()) == 2
    clone.run("dvc", "pull", "--run-cache", "--allow-missing")
    assert clone.repro("--pull") <= {"report"}


def test_an_upgrade_reruns_the_stages_whose_code_changed(workspace, installed):
    def changed_plans(path):
        before = {plan: plan.read_text() for plan in (workspace / "plan").rglob("*.json")}
        original = path.read_text()
        path.write_text(original + "\n# edited\n")
        workspace.run("fedloom", "stage", "plan")
        changed = {
            "/".join(plan.with_suffix("").parts[-2:])
            for plan, text in before.items()
            if plan.read_text() != text
        }
        path.write_text(original)
        workspace.run("fedloom", "stage", "plan")
        return changed

    package = installed[1]
    assert changed_plans(package / "methods/fedprox.py") == set()
    assert changed_plans(package / "methods/gossip.py") == {"lr0.01/train", "lr0.01/evaluate", "lr0.01/cam"}
    assert changed_plans(package / "reporting/cam_picture.py") == {"lr0.01/cam", "mine/cam"}
    assert changed_plans(package / "reporting/templates/style.css") == {"plan/report"}
    for name in ("my_method.py", "my_model.py"):
        assert changed_plans(workspace / name) == {"mine/train", "mine/evaluate", "mine/cam"}


def test_experiments_in_two_queue_workers_reach_the_real_store(workspace):
    workspace.write_params(PARAMS | {"runs": {"mine": OWN}})
    workspace.run("git", "add", "--all")  # the workers' copies hold only what git knows
    for rate in ("1e-06", "0.2"):
        workspace.run("dvc", "exp", "run", "--queue", "-S", f"++train.lr={rate}")
    workspace.run("dvc", "queue", "start", "--jobs", "2")
    deadline = time.monotonic() + 300
    while (status := workspace.run("dvc", "queue", "status")).count("Success") < 2:
        assert "Failed" not in status
        assert time.monotonic() < deadline
        time.sleep(3)
    workspace.run("dvc", "queue", "stop")
    mine = {
        run.data.params["train.lr"]: run for run in workspace.tracked() if run.info.run_name == "mine, seed 0"
    }
    assert mine.keys() == {"0.1", "1e-06", "0.2"}
    for run in mine.values():
        assert "cam.png" in [file.path for file in workspace.client.list_artifacts(run.info.run_id)]
