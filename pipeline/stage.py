"""`fedloom stage`: what dvc.yaml calls."""

import contextlib
import gc
import importlib
import os
import shlex
import subprocess
import sys
from types import ModuleType

from fedloom import resume_state
from fedloom.errors import UserError
from fedloom.layout import RunFiles

STUDY_STAGES = ("plan", "download", "preprocess", "report", "track")
RUN_STAGES = ("partition", "train", "evaluate", "cam")


def _load(stage: str) -> ModuleType:
    """Collecting garbage among the libraries' objects would be two fifths of a stage's start and exit."""
    gc.disable()
    try:
        return importlib.import_module(f"fedloom.pipeline.{stage}")
    finally:
        gc.freeze()
        gc.enable()


def _run_noting_failure(stage: str, files: RunFiles) -> None:
    files.failure.unlink(missing_ok=True)
    try:
        _load(stage).main(files)
    except Exception as error:
        cause = str(error) if isinstance(error, UserError) else f"{type(error).__name__}: {error}"
        with contextlib.suppress(OSError):  # the failure may be a full disk
            files.failure.parent.mkdir(parents=True, exist_ok=True)
            files.failure.write_text(f"{stage}: {cause}\n", encoding="utf-8")
        if isinstance(error, UserError):
            raise UserError(f"{files.run}, seed {files.seed}: {error}") from error
        raise


def run_stage(stage: str, run: str | None = None, seed: int | None = None) -> None:
    if stage == "train" and (launcher := os.environ.pop("FEDLOOM_LAUNCHER", "")):
        sys.exit(subprocess.call([*shlex.split(launcher), *sys.argv]))
    if stage in ("evaluate", "track"):
        resume_state.remove_finished()
    if stage in STUDY_STAGES:
        _load(stage).main()
    elif run is None or seed is None:
        raise UserError(f"the stage {stage} needs a run and a seed")
    else:
        _run_noting_failure(stage, RunFiles(run, seed))
