"""FedSimSup at FEMNIST's size and at a tenth of it: time, peak memory, and the share outside local training.

python -m benchmarks.scale
"""

import multiprocessing
import resource
import time

import psutil
import torch

from benchmarks.workloads import Workload, load_images, make_experiment
from fedloom.federation.allocator import keep_freed_memory

ROUNDS = 6


def measure(clients, images):
    keep_freed_memory()
    shape = {"shape": (1, 32), "classes": 62, "alpha": None, "norm": "batch", "rounds": ROUNDS}
    workload = Workload("fedsimsup", clients=clients, images=images, participation=0.01, epochs=3, **shape)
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
    for _ in range(ROUNDS):
        seconds += experiment.advance()["train_seconds"]
        resident.append(psutil.Process().memory_info().rss / 1e9)
    outside = 1 - sum(local) / seconds
    experiment.measure(ROUNDS, with_train_loss=False)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"| {clients:,} | {images:,} | {seconds / ROUNDS:.2f} | {outside:.0%} | {local[-1]:.2f} | "
        f"{peak:.2f} | {resident[-1] - resident[0]:+.2f} |",
        flush=True,
    )


if __name__ == "__main__":
    print(
        "| Clients | Images | Seconds a round | Outside training | Seconds to score | Peak GB | Growth, GB |"
    )
    print("|---|---|---|---|---|---|---|", flush=True)
    for size in ((360, 80_000), (3597, 800_000)):
        process = multiprocessing.get_context("spawn").Process(target=measure, args=size)
        process.start()
        process.join()
