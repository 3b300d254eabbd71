"""Fedloom's throughput as a multiple of a plain PyTorch loop's and, on workload W, of Flower's.

    python -m benchmarks.throughput [WORKLOAD ...] [--store data/store] [--repeats 3]

All sides train the same model on the same clients and samples. The plain loop runs each round straight
after fedloom; Flower runs after each repeat. Each repeat draws another partition.
"""

import argparse
import importlib.util
import statistics
import time
from pathlib import Path

from lightning.pytorch import Callback

from benchmarks.flower_peer import run_flower
from benchmarks.plain_loop import PlainLoop
from benchmarks.workloads import WORKLOADS, load_images, make_experiment
from fedloom.federation.module import FederatedModule
from fedloom.federation.trainer import make_trainer

LARGEST_ACCURACY_GAP = 0.1  # the sides shuffle their batches differently, and train few rounds


class Interleave(Callback):
    """Times fedloom from one call to the next, so that Lightning's own work counts against it."""

    def on_train_start(self, trainer, module):
        self.plain = PlainLoop(module.experiment, module.device)
        self.seconds = {"fedloom": [], "plain": []}
        self.resumed = time.perf_counter()

    def on_train_batch_end(self, trainer, module, outputs, round_number, index):
        self.seconds["fedloom"].append(time.perf_counter() - self.resumed)
        self.seconds["plain"].append(self.plain.timed_round(round_number))
        self.resumed = time.perf_counter()


def compare(name, images, seed, precision):
    """For each side, its samples a second and its final accuracy."""
    experiment = make_experiment(WORKLOADS[name], images, seed, precision)
    timer = Interleave()
    make_trainer(experiment.settings.compute, [timer]).fit(FederatedModule(experiment))
    accuracy = {"fedloom": experiment.history[-1]["test_accuracy"], "plain": timer.plain.accuracy()}
    if name == "W" and images.device.type == "cpu" and importlib.util.find_spec("flwr"):
        timer.seconds["flower"], weights = run_flower(experiment)
        timer.plain.weights = [weights] * experiment.members
        accuracy["flower"] = timer.plain.accuracy()
    method = experiment.method
    epochs = sum(phase.epochs for phase in method.phases(None))
    samples = sum(
        epochs * int(method.sizes[method.sample(number)].sum()) for number in range(2, method.train.rounds)
    )
    return {side: (samples / sum(seconds[1:-1]), accuracy[side]) for side, seconds in timer.seconds.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    parser.add_argument("--store", type=Path, help="a workspace's CIFAR-10 store; without it, made-up images")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--precision", choices=["32", "bf16-mixed"], default="32", help="of fedloom's side")
    arguments = parser.parse_args()
    print("| Workload | Data | Peer | Fedloom, samples/s | Peer, samples/s | Ratio (range) | Accuracies |")
    print("|---|---|---|---|---|---|---|")
    unequal = []
    for name in arguments.workloads:
        images = load_images(WORKLOADS[name], arguments.store)
        repeats = [compare(name, images, seed, arguments.precision) for seed in range(arguments.repeats)]
        for peer in list(repeats[0])[1:]:
            ratios = [repeat["fedloom"][0] / repeat[peer][0] for repeat in repeats]
            speeds = [statistics.median(repeat[side][0] for repeat in repeats) for side in ("fedloom", peer)]
            ours, theirs = (
                statistics.mean(repeat[side][1] for repeat in repeats) for side in ("fedloom", peer)
            )
            print(
                f"| {name} | {images.info.name} | {peer} | {speeds[0]:,.0f} | {speeds[1]:,.0f} | "
                f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f}) | "
                f"{ours:.3f}, {theirs:.3f} |",
                flush=True,
            )
            unequal += [f"{name} against {peer}"] * (abs(ours - theirs) > LARGEST_ACCURACY_GAP)
    if unequal:
        raise SystemExit(f"The accuracies are too far apart for equal work: {', '.join(unequal)}")


if __name__ == "__main__":
    main()
