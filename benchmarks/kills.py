"""Kills `dvc repro` at random moments, and compares the end with an unbroken study's, bit for bit.

python -m benchmarks.kills [--kills 20]
"""

import argparse
import os
import random
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from fedloom.history import read_rows

PARAMS = """\
seeds: [0]
data: {limit: 600}
partition: {clients: 8}
train: {rounds: 60, participation: 0.4, epochs: 1, augment: true}
compute: {checkpoint_seconds: 0, workers: 2}
runs:
  fedsimsup: {method: {name: fedsimsup}, stability: {perturb: every_client}}
  random: {method: {name: dpfl, topology: random}}
"""


def workspace(folder):
    subprocess.run(["fedloom", "init", folder], check=True, capture_output=True)
    (folder / "params.yaml").write_text(PARAMS)
    return folder


def outcome(folder):
    subprocess.run(["dvc", "repro"], cwd=folder, check=True, capture_output=True)
    models = {path.relative_to(folder): path.read_bytes() for path in folder.glob("results/**/*.safetensors")}
    rows = [row for path in sorted(folder.glob("results/**/history.csv")) for row in read_rows(path)]
    return models, [{key: value for key, value in row.items() if "seconds" not in key} for row in rows]


def kill_once(folder, draw):
    """Three in four land a moment after a new checkpoint, since most of so small a study is start-up."""
    process = subprocess.Popen(
        ["dvc", "repro"],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )
    started, in_training = time.time(), draw.random() < 0.75
    while in_training and process.poll() is None:
        time.sleep(0.01)
        in_training = not any(
            path.stat().st_mtime > started
            for path in folder.glob(".fedloom/checkpoints/*/progress.safetensors")
        )
    time.sleep(draw.uniform(0, 0.5 if time.time() - started > 0.1 else 6))
    if process.poll() is not None:
        raise SystemExit(f"The study ended before its kill:\n{process.stdout.read()}")
    os.killpg(process.pid, signal.SIGKILL)
    lines = process.communicate()[0].splitlines()
    return next((line for line in lines[::-1] if line.startswith(("Resuming", "Running"))), "Starting")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=20)
    kills, draw = parser.parse_args().kills, random.Random(0)
    with tempfile.TemporaryDirectory() as name:
        broken = workspace(Path(name, "broken"))
        for kill in range(kills):
            print(f"kill {kill + 1}: {kill_once(broken, draw)}", flush=True)
        if outcome(broken) != outcome(workspace(Path(name, "unbroken"))):
            raise SystemExit("The results differ")
    print(f"After {kills} kills, models and histories are identical")


if __name__ == "__main__":
    main()
