"""What a user waits for, in a fresh workspace: the default study, a no-op, and the start-up of one more run.

python -m benchmarks.workflow
"""

import subprocess
import tempfile
import time
from pathlib import Path

ONE_MORE_RUN = "  more:\n    train: {rounds: 1, epochs: 1}\n"


def seconds(folder, *command):
    started = time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return time.perf_counter() - started


def main():
    with tempfile.TemporaryDirectory() as folder:
        seconds(folder, "fedloom", "init", ".")
        print(f"fedloom check: {seconds(folder, 'fedloom', 'check'):.1f} s")
        print(f"the default study: {seconds(folder, 'dvc', 'repro'):.0f} s")
        print(f"nothing to do: {seconds(folder, 'dvc', 'repro'):.1f} s")
        with (Path(folder) / "params.yaml").open("a") as params:
            params.write(ONE_MORE_RUN)
        seconds(folder, "dvc", "repro", "plan")
        stages = ("partition", "train", "evaluate", "cam")
        times = {stage: seconds(folder, "fedloom", "stage", stage, "more", "0") for stage in stages}
        parts = ", ".join(f"{stage} {own:.1f}" for stage, own in times.items())
        print(f"all stages of one more run of one round: {sum(times.values()):.1f} s ({parts})")


if __name__ == "__main__":
    main()
