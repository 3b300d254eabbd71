"""The share of workload W that goes to Lightning, MLflow and checkpoints, at the default interval.

    python -m benchmarks.services [--store data/store] [--rounds 150]

Each is timed where it runs, since the difference of two whole runs would be smaller than their noise.
MLflow's figure is its thread's processor time, its import and a new store included, counted as if it
held up both workers.
"""

import argparse
import contextlib
import tempfile
import time
from pathlib import Path

import torch

from benchmarks.workloads import Workload, load_images, make_experiment
from fedloom.federation.checkpoints import TimedCheckpoint
from fedloom.federation.module import FederatedModule
from fedloom.federation.trainer import RoundBar, make_trainer
from fedloom.reporting.lightning_logger import LiveLogger
from fedloom.reporting.live import LiveRun


class CountingModule(FederatedModule):
    backward_calls = 0

    def manual_backward(self, *arguments):
        self.backward_calls += 1
        super().manual_backward(*arguments)

    def on_train_end(self):
        self.hook_seconds = self.backward_calls * (
            mean_seconds(super().manual_backward) - mean_seconds(torch.Tensor.backward)
        )


def mean_seconds(backward, repeats=2000):
    loss, started = torch.zeros((), requires_grad=True), time.perf_counter()
    for _ in range(repeats):
        backward(loss)
    return (time.perf_counter() - started) / repeats


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--store", type=Path)
    parser.add_argument("--rounds", type=int, default=150)
    arguments = parser.parse_args()
    workload = Workload(rounds=arguments.rounds, lr=0.02)
    experiment = make_experiment(workload, load_images(workload, arguments.store), 0)
    tracking, send = [], LiveRun._send
    LiveRun._send = lambda run: (send(run), tracking.append(time.thread_time()))
    record = {
        "key": "0",
        "run": "w",
        "seed": 0,
        "settings": {},
        "code": "",
        "data_hash": "",
        "environment": {},
    }
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        logger, module = LiveLogger("services", record), CountingModule(experiment)
        trainer = make_trainer(
            experiment.settings.compute, [TimedCheckpoint(Path("saved"), 60), RoundBar("W")], logger
        )
        started = time.perf_counter()
        trainer.fit(module)
        total = time.perf_counter() - started
        logger.close("FINISHED")
    between = total - sum(row["train_seconds"] + row["eval_seconds"] for row in experiment.history)
    shares = {
        "between rounds, checkpoints included": between,
        "backward hooks": module.hook_seconds,
        "MLflow": tracking[0],
    }
    for name, own in (shares | {"together": sum(shares.values())}).items():
        print(f"{name}: {own:.2f} s, {own / total:.1%} of {total:.0f} s")


if __name__ == "__main__":
    main()
