"""Each method's time a round, and its cost for one pass of one sample as a multiple of FedAvg's.

    python -m benchmarks.methods [--store data/store] [--rounds 3]

The setting is the FedSimSup paper's, and the methods take turns round by round. A pass is a forward and
backward through the convolutions; a forward alone counts a third. `twin` is FedAvg with a twin.
"""

import argparse
from collections import Counter
from pathlib import Path

import torch

from benchmarks.workloads import Workload, deal, load_images
from fedloom.federation.allocator import keep_freed_memory
from fedloom.federation.experiment import Experiment
from fedloom.plugins import load_object
from fedloom.settings.methods import METHODS, method_path
from fedloom.settings.study import RunSettings


def start(name, images, partition, perturb="none"):
    train = {"rounds": 1000, "participation": 0.1, "eval_every": 1000}
    train["epochs"] = 3 if name in ("fedrep", "fedsimsup") else 5
    settings = RunSettings(method={"name": name}, train=train, stability={"perturb": perturb})
    if name in ("dpfl", "dfedavg"):  # ten clients that all train do the work of ten sampled ones
        partition = deal(Workload(clients=10, images=6000), images.labels, 0)
    experiment = Experiment(load_object(method_path(name)), settings, images, partition, 0)
    experiment.start(torch.device("cpu"))
    return experiment


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--store", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    keep_freed_memory()
    images = load_images(Workload(), arguments.store)
    partition = deal(Workload(), images.labels, 0)
    experiments = {name: start(name, images, partition) for name in METHODS}
    experiments["twin"] = start("fedavg", images, partition, "every_client")

    read, stacked = [], images.stacked

    def counted(rows, *rest, **named):
        read.append(rows.numel() * (1 if torch.is_grad_enabled() else 1 / 3))
        return stacked(rows, *rest, **named)

    images.stacked = counted
    start("fedsimsup", images, partition).advance()  # warms up, and leaves all on the same rounds
    seconds, passes = Counter(), Counter()
    for _ in range(arguments.rounds):
        for name, experiment in experiments.items():
            read.clear()
            seconds[name] += experiment.advance()["train_seconds"] / arguments.rounds
            passes[name] += sum(read) / arguments.rounds
    print("| Method | Seconds a round | Time | Passes | Cost of a pass |\n|---|---|---|---|---|")
    for name in experiments:
        time, work = seconds[name] / seconds["fedavg"], passes[name] / passes["fedavg"]
        print(f"| `{name}` | {seconds[name]:.2f} | {time:.2f} | {work:.2f} | {time / work:.2f} |")


if __name__ == "__main__":
    main()
