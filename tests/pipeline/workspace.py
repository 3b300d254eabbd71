"""Drives a workspace as a user does, through the installed commands."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from ruamel.yaml import YAML

from fedloom.history import read_rows
from tests.support import without_timings

ROOT = Path(__file__).parents[2]
SMALL = {
    "study": "small",
    "seeds": [0],
    "data": {"limit": 240},
    "partition": {"clients": 6},
    "train": {"rounds": 3, "participation": 0.5, "epochs": 1},
    "cam": {"images": 2, "scored_images": 4},
    "compute": {"accelerator": "cpu"},
    "runs": {"main": None},
}


def documented(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


class Workspace:
    def __init__(self, folder, commands=None):
        self.folder = folder
        inherited = {
            k: v for k, v in os.environ.items() if not k.startswith(("MLFLOW_", "DVC_", "FEDLOOM_", "GIT_"))
        }
        path = os.pathsep.join(
            map(str, [*([commands] if commands else []), Path(sys.executable).parent, os.environ["PATH"]])
        )
        identity = {
            f"GIT_{who}_{what}": "tester" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
        }
        self.environment = (
            inherited | identity | {"PATH": path, "DVC_SITE_CACHE_DIR": str(folder.parent / "site cache")}
        )

    def __truediv__(self, name):
        return self.folder / name

    def start(self, *command, **variables):
        self.folder.mkdir(exist_ok=True)
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env=self.environment | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
        )

    def run(self, *command, fails=False, **variables):
        process = self.start(*command, **variables)
        output, _ = process.communicate(timeout=400)
        assert bool(process.returncode) == fails, output
        return output

    def repro(self, *options, **keywords):
        """The stages that ran, but for the two that always do."""
        self.output = self.run("dvc", "repro", *options, **keywords)
        return set(re.findall(r"Running stage '(.*)'", self.output)) - {"plan", "track"}

    def write_params(self, params):
        YAML().dump(params, self / "params.yaml")

    def prepare(self, params):
        """Everything before training, without DVC."""
        self.folder.mkdir(exist_ok=True)
        self.write_params(params)
        for stage in (
            ["plan"],
            ["download"],
            ["preprocess"],
            *(["partition", run, "0"] for run in params["runs"]),
        ):
            self.run("fedloom", "stage", *stage)

    def result(self, name, run="main"):
        return json.loads((self / f"results/{run}/seed-0/{name}").read_text())

    def outcome(self, run="main"):
        """All that must not depend on interruptions."""
        folder = self / f"results/{run}/seed-0"
        models = {path.name: path.read_bytes() for path in (folder / "models").glob("*.safetensors")}
        return models, without_timings(read_rows(folder / "history.csv"))

    def tracked(self, study="small"):
        from mlflow import MlflowClient

        self.client = MlflowClient(f"sqlite:///{self / 'mlflow.db'}")
        return self.client.search_runs([self.client.get_experiment_by_name(study).experiment_id])

    def steps(self, run):
        return [point.step for point in self.client.get_metric_history(run.info.run_id, "test_accuracy")]
