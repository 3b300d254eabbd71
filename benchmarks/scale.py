"""Time and memory with many clients: FEMNIST's size, a tenth of it, and 500 clients of ResNet-18.

python -m benchmarks.scale
"""

import multiprocessing
import resource
import time

import psutil
import torch

from benchmarks.workloads import Workload, load_images, make_experiment
from fedloom.federation.allocator import keep_freed_memory

FEMNIST = {
    "shape": (1, 32),
    "classes": 62,
    "alpha": None,
    "norm": "batch",
    "participation": 0.01,
    "epochs": 3,
}
CASES = [
    Workload("fedsimsup", clients=360, images=80_000, **FEMNIST),
    Workload("fedsimsup", clients=3597, images=800_000, **FEMNIST),
    Workload(
        "fedrep", "resnet18", "group", 500, participation=0.01, epochs=1, images=5000, lr=0.01, rounds=3
    ),
]


def measure(workload):
    keep_freed_memory()
    experiment = make_experiment(workload, load_images(workload, None), 0)
    experiment.start(torch.device("cpu"))
    experiment.advance()
    local, spread = [], experiment.executor.map

    def timed(*arguments):
        started = time.perf_counter()
        results = spread(*arguments)
        local.append(time.perf_counter() - started)
        return results

    experiment.executor.map = timed
    seconds, resident = 0.0, []
    for _ in range(workload.rounds):
        seconds += experiment.advance()["train_seconds"]
        resident.append(psutil.Process().memory_info().rss / 1e9)
    outside = 1 - sum(local) / seconds
    experiment.measure(workload.rounds, with_train_loss=False)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"| {workload.method}, {workload.model} | {workload.clients:,} | {workload.images:,} | "
        f"{seconds / workload.rounds:.2f} | {outside:.0%} | {local[-1]:.2f} | "
        f"{peak:.2f} | {resident[-1] - resident[0]:+.2f} |",
        flush=True,
    )


if __name__ == "__main__":
    print("| Run | Clients | Images | Seconds a round | Outside training | Scoring, s | Peak GB | Growth |")
    print("|---|---|---|---|---|---|---|---|", flush=True)
    for case in CASES:
        process = multiprocessing.get_context("spawn").Process(target=measure, args=(case,))
        process.start()
        process.join()
