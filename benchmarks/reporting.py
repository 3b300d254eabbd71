"""Times the report and the MLflow sync of 100 made-up runs: `python -m benchmarks.reporting`."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time

from fedloom.reporting.summary import PAGE
from tests.reporting.synthetic import write_params, write_result


def stage_seconds(stage: str) -> float:
    """In a process of its own, as DVC runs it, so that imports count."""
    start = time.perf_counter()
    command = [sys.executable, "-c", f"from fedloom.pipeline.{stage} import main; main()"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=100)
    options = parser.parse_args()
    for name in ("MLFLOW_TRACKING_URI", "DVC_ROOT"):  # made-up runs must never reach a real store
        os.environ.pop(name, None)
    runs = {
        f"run{index}": {"train": {"lr": (1 + index % 10) / 100, "epochs": 1 + index // 10}}
        for index in range(options.runs)
    }
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        study = write_params(runs, train={"rounds": options.rounds}, stability={"perturb": "every_client"})
        for run in runs:
            write_result(study, run, 0, pixels=900)
        print(f"report                 {stage_seconds('report'):6.1f} s, {PAGE.stat().st_size / 1e6:.1f} MB")
        print(f"sync, empty store      {stage_seconds('track'):6.1f} s")
        print(f"sync, nothing missing  {stage_seconds('track'):6.1f} s")


if __name__ == "__main__":
    main()
