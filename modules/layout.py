"""Where a workspace keeps its files. Relative paths start at the folder that holds dvc.yaml."""

import os
from dataclasses import dataclass
from pathlib import Path

PARAMS = Path("params.yaml")
PLAN = Path("plan")
STUDY_PLAN = PLAN / "study.json"
DOWNLOADS = Path("data/raw")
STORE = Path("data/store")
RESULTS = Path("results")
REPORT = Path("report")


def workspace_root() -> Path:
    """The user's real workspace, also while DVC runs an experiment in a temporary copy of it."""
    return Path(os.environ.get("DVC_ROOT", ".")).resolve()


def scratch() -> Path:
    """State that must outlive a stage, since DVC deletes a stage's outputs before running it."""
    return workspace_root() / ".fedloom"


def stage_plan(stage: str, run: str = "") -> Path:
    return PLAN / "runs" / run / f"{stage}.json" if run else PLAN / f"{stage}.json"


@dataclass(frozen=True)
class RunFiles:
    """The files of one run and seed."""

    run: str
    seed: int

    @property
    def folder(self) -> Path:
        return RESULTS / self.run / f"seed-{self.seed}"

    @property
    def partition(self) -> Path:
        return self.folder / "partition.safetensors"

    @property
    def partition_picture(self) -> Path:
        return self.folder / "partition.png"

    @property
    def history(self) -> Path:
        return self.folder / "history.csv"

    @property
    def record(self) -> Path:
        return self.folder / "run.json"

    @property
    def models(self) -> Path:
        return self.folder / "models"

    @property
    def clients(self) -> Path:
        return self.folder / "clients.csv"

    @property
    def metrics(self) -> Path:
        return self.folder / "metrics.json"

    @property
    def analysis(self) -> Path:
        return self.folder / "analysis"

    @property
    def cam(self) -> Path:
        return self.folder / "cam"

    @property
    def failure(self) -> Path:
        """The message of this run's last failed stage. It is no DVC output, so it outlives the failure."""
        return Path(".fedloom/failures") / self.run / f"seed-{self.seed}.txt"
