"""What a user waits for, in a fresh workspace: the default study, a no-op, and the start-up of one more run.

    python -m benchmarks.workflow [--cifar10]

`--cifar10` also times each stage of one FedSimSup round on the whole of CIFAR-10.
"""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

ONE_MORE_RUN = "  more:\n    train: {rounds: 1, epochs: 1}\n"
CIFAR10 = """
seeds: [0]
data: {name: cifar10}
partition: {clients: 100, alpha: 0.1}
method: {name: fedsimsup}
train: {rounds: 1, participation: 0.1}
runs: {more: {}}
"""


def seconds(folder, *command):
    started = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - started


def stage_times(folder):
    seconds(folder, "dvc", "repro", "plan")
    stages = ("partition", "train", "evaluate", "cam")
    times = {stage: seconds(folder, "fedloom", "stage", stage, "more", "0") for stage in stages}
    parts = ", ".join(f"{stage} {own:.1f}" for stage, own in times.items())
    return f"{sum(times.values()):.1f} s ({parts})"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--cifar10", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        params = Path(folder) / "params.yaml"
        seconds(folder, "fedloom", "init", ".")
        print(f"fedloom check: {seconds(folder, 'fedloom', 'check'):.1f} s")
        print(f"the default study: {seconds(folder, 'dvc', 'repro'):.0f} s")
        print(f"nothing to do: {seconds(folder, 'dvc', 'repro'):.1f} s")
        params.write_text(params.read_text() + ONE_MORE_RUN)
        print(f"all stages of one more run of one round: {stage_times(folder)}")
        if arguments.cifar10:
            params.write_text(CIFAR10)
            seconds(folder, "dvc", "repro", "download")
            print(f"CIFAR-10, preprocessing: {seconds(folder, 'dvc', 'repro', 'preprocess'):.1f} s")
            print(f"CIFAR-10, one round: {stage_times(folder)}")


if __name__ == "__main__":
    main()
