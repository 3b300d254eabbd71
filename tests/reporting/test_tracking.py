import math
import os
import re
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import pytest

from fedloom import layout
from fedloom.errors import UserError
from fedloom.pipeline import track
from fedloom.reporting import live, store
from fedloom.reporting.live import LiveRun
from fedloom.reporting.results import read_results
from fedloom.reporting.ui import open_ui
from tests.reporting.synthetic import make_record, make_study, write_params, write_result

ALL_STEPS = [1, 2, 3, 4, 5, 6]


def only_run(study="trial"):
    experiment = store.Experiment(study)
    (run,) = experiment.client.search_runs([experiment.id])
    return experiment.client, run


def steps(name="test_accuracy"):
    client, run = only_run()
    return sorted(point.step for point in client.get_metric_history(run.info.run_id, name))


def artifacts(folder=None):
    client, run = only_run()
    return {entry.path for entry in client.list_artifacts(run.info.run_id, folder)}


def start(study, rounds):
    (result,) = read_results(study).trained
    run = LiveRun(study.study, result.record)
    for row in result.history[:rounds]:
        run.log(row)
    return run


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_steps(expected):
    return bool(store.Experiment("trial").runs_by_key()) and steps() == expected


def python(code):
    return subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout


def test_a_live_run_is_named_and_described(database):
    name = 'it\'s 100% <script> `a_b` "c"'
    study = make_study({"ring": {"method": {"name": "dpfl"}}}, study=name)
    start(study, 3).close("FAILED")
    _, run = only_run(name)
    assert (run.info.run_name, run.info.status) == ("ring, seed 0", "FAILED")
    assert run.data.params.items() >= {"train.lr": "0.1", "train.steps": "null", "seed": "0"}.items()
    assert run.data.tags.items() >= {"code": "c0de", "data_hash": "da7a", "environment.device": "cpu"}.items()


def test_a_resumed_run_is_running_again_and_repeats_no_step(database):
    study = make_study({"a": {}}, train={"rounds": 6, "eval_every": 2})
    start(study, 3).close("KILLED")
    resumed = LiveRun("trial", make_record(study, "a", 0))
    for row in read_results(study).trained[0].history:
        resumed.log(row | {"train_seconds": 9.0})  # timings differ when a round is trained again
    wait_until(lambda: has_steps([2, 4, 6]))
    assert only_run()[1].info.status == "RUNNING"
    resumed.close("FINISHED")
    track.main()
    assert (steps(), steps("train_seconds")) == ([2, 4, 6], ALL_STEPS)


def test_training_imports_little():
    loaded = python("import sys, fedloom.reporting.live; print(*sys.modules)").split()
    assert not {"mlflow", "pandas", "matplotlib", "torch"}.intersection(loaded)
    own = {name for name in loaded if name.startswith("fedloom.reporting.")}
    assert own == {"fedloom.reporting.live", "fedloom.reporting.store"}


def test_four_first_runs_at_once_from_copies_of_the_workspace(workspace, tmp_path):
    study = write_params({"a": {}}, seeds=range(4))
    code = (
        "from fedloom.reporting import live; live.CLOSE_SECONDS = 120; run = live.LiveRun('trial', {!r}); "
        "run.log(dict(round=1, test_accuracy=0.5)); run.close('FINISHED'); "
        "from mlflow.environment_variables import MLFLOW_DISABLE_TELEMETRY as off; assert off.get()"
    )
    copy = tmp_path / "copy"
    copy.mkdir()
    environment = os.environ | {"DVC_ROOT": str(workspace), "MLFLOW_DISABLE_TELEMETRY": "false"}
    commands = [[sys.executable, "-c", code.format(make_record(study, "a", seed))] for seed in range(4)]
    processes = [subprocess.Popen(command, cwd=copy, env=environment) for command in commands]
    assert [process.wait() for process in processes] == [0] * 4
    runs = store.Experiment("trial").runs_by_key().values()
    assert [(run.info.status, run.data.metrics) for run in runs] == [("FINISHED", {"test_accuracy": 0.5})] * 4
    assert not list(copy.iterdir())


def test_pictures_outlive_a_temporary_copy(database, workspace, tmp_path, monkeypatch):
    copy = tmp_path / "copy"
    copy.mkdir()
    monkeypatch.setenv("DVC_ROOT", str(workspace))
    monkeypatch.chdir(copy)
    make_study({"a": {}})
    track.main()
    monkeypatch.chdir(workspace)
    shutil.rmtree(copy)
    assert artifacts() == {"partition.png", "cam.png", "clients.png", "images"}
    assert {path.name for path in workspace.iterdir()} == {".fedloom", "mlartifacts", "mlflow.db"}


def test_sync_restores_a_deleted_store_and_then_needs_no_mlflow(database):
    make_study({"a": {}})
    track.main()
    store.database().unlink()
    command = "import sys; from fedloom.pipeline.track import main; main(); print('mlflow' in sys.modules)"
    assert python(command).endswith("1 updated now.\nTrue\n")
    assert python(command).endswith("0 updated now.\nFalse\n")


def test_sync_restores_deleted_pictures_runs_and_experiments(database):
    make_study({"a": {}})
    track.main()
    deletions = [
        lambda client, run: shutil.rmtree(store.artifact_root()),
        lambda client, run: client.update_run(run.info.run_id, status="KILLED"),
        lambda client, run: client.delete_run(run.info.run_id),
        lambda client, run: client.delete_experiment(run.info.experiment_id),
        lambda client, run: client.delete_experiment(run.info.experiment_id),
    ]
    for delete in deletions:
        delete(*only_run())
        track.main()
        assert (steps(), only_run()[1].info.status) == (ALL_STEPS, "FINISHED")
        assert "cam.png" in artifacts()


def test_a_run_deleted_while_it_trains_comes_back_whole(database, monkeypatch):
    monkeypatch.setattr(live, "RETRY_SECONDS", 0.02)
    run = start(make_study({"a": {}}), 2)
    wait_until(lambda: has_steps([1, 2]))
    client, stored = only_run()
    client.delete_run(stored.info.run_id)
    run.log({"round": 3, "test_accuracy": 0.5})
    wait_until(lambda: has_steps([1, 2, 3]))
    run.close("FINISHED")
    assert only_run()[1].info.run_id != stored.info.run_id


def test_figures_follow_the_evaluate_and_cam_settings(database):
    reached = {"evaluate": {"target_accuracy": 0.1, "bounds": True}}
    make_study({"a": reached})
    track.main()
    client, run = only_run()
    assert (run.data.metrics["final/rounds_to_target"], run.data.metrics["bound/C-PFL_8"]) == (1, 0.5)
    assert (run.data.metrics["bytes_sent"], run.data.metrics["final/bytes_sent"]) == (2e6, 12e6)
    client.log_text(run.info.run_id, "mine", "notes.txt")

    study = write_params({"a": {"evaluate": {"target_accuracy": 1}, "cam": {"images": 0}}})
    track.main()  # neither stage has run again yet
    data = only_run()[1].data
    assert all(math.isnan(value) for name, value in data.metrics.items() if "/" in name)
    assert not {"evaluate.target_accuracy", "cam.images"}.intersection(data.tags)

    write_result(study, "a", 0)
    track.main()
    data = only_run()[1].data
    assert math.isnan(data.metrics["final/rounds_to_target"])
    assert (data.tags["evaluate.target_accuracy"], data.metrics["cam/spread"]) == ("1.0", 0.4)
    assert artifacts() == {"partition.png", "images", "notes.txt"}
    assert {path.partition("+")[0] for path in artifacts("images")} == {"images/partition"}

    make_study({"a": reached})
    track.main()
    assert (only_run()[1].data.metrics["final/rounds_to_target"], steps()) == (1, ALL_STEPS)


def test_a_server_that_goes_away_is_completed_later(database, port, serve, monkeypatch, capsys):
    store.configure_mlflow()
    options = [f"--port={port}", "--host=127.0.0.1", "--workers=1", "--backend-store-uri=sqlite:///mlflow.db"]
    folder = Path("../server").resolve()
    folder.mkdir()
    shutil.move(database, folder)
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_MODEL_CATALOG_URI": ""}
    command = [sys.executable, "-m", "mlflow", "server", *options]
    server = serve(command, cwd=folder, env=environment)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ada:s3cret@127.0.0.1:{port}")
    study = make_study({"a": {}})
    run = start(study, 3)
    wait_until(lambda: has_steps([1, 2, 3]))

    server.terminate()
    server.wait(30)
    for row in read_results(study).trained[0].history[3:]:
        run.log(row)
    run.close("FINISHED")
    with pytest.raises(UserError, match="run `fedloom sync` later") as refusal:
        track.main()
    warnings = capsys.readouterr().err
    assert warnings.count("Warning") == 1
    assert "s3cret" not in warnings + str(refusal.value)

    serve(command, cwd=folder, env=environment)
    track.main()
    assert (steps(), only_run()[1].info.status) == (ALL_STEPS, "FINISHED")
    assert "cam.png" in artifacts()
    make_study({"a": {"cam": {"images": 0}}})
    track.main()
    assert artifacts() == {"partition.png", "images"}
    track.main()
    open_ui(port)
    output = capsys.readouterr().out
    assert "0 updated now" in output
    assert f"http://127.0.0.1:{port}/#/experiments/1/runs" in output
    assert not store.database().exists()


def test_a_server_that_hangs_does_not_hold_training_up(monkeypatch, capsys):
    monkeypatch.setattr(live, "CLOSE_SECONDS", 0.2)
    study = make_study({"a": {}})
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{silent.getsockname()[1]}")
        began = time.monotonic()
        run = start(study, 6)
        run.close("FINISHED")
        assert time.monotonic() - began < 5
    run._thread.join()
    assert capsys.readouterr().err.count("fedloom sync") == 1


def test_a_damaged_store_warns_in_training_and_is_explained_by_sync(capsys):
    store.database().write_bytes(b"not a database" * 100)
    start(make_study({"a": {}}), 6).close("FINISHED")
    assert "not a database" in capsys.readouterr().err
    with pytest.raises(UserError, match="move it away"):
        track.main()


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("https://ada:p@ss/w rd@host:5000/path", "https://host:5000/path"),
        ("postgresql://ada@host/db?password=secret", "postgresql://host/db"),
        ("http://host:5000", "http://host:5000"),
    ],
)
def test_credentials_are_never_shown(uri, shown, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    assert store.store_name() == shown
    assert store.describe_failure(OSError(f"no answer from {uri}")) == f"OSError: no answer from {shown}"


def test_the_ui_serves_the_workspace_on_loopback(database, port, serve, workspace):
    make_study({"a": {}})
    track.main()
    ui = serve([sys.executable, "-c", f"from fedloom.reporting.ui import open_ui; open_ui({port})"])
    link = re.search(r"http\S+", ui.stdout.readline() + ui.stdout.readline())[0]
    assert link == f"http://127.0.0.1:{port}/#/experiments/1/runs?workflowType=machine_learning"
    address = f"http://127.0.0.1:{port}/get-artifact?path=cam.png&run_uuid={only_run()[1].info.run_id}"
    with urllib.request.urlopen(address) as response:
        assert response.read() == (layout.RunFiles("a", 0).cam / "cam.png").read_bytes()
    with pytest.raises(UserError, match="choose another"):
        open_ui(port)
    assert not (workspace / "mlruns").exists()
