"""Clients' models on their own samples."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fedloom.federation.executor import Executor
from fedloom.federation.inference import sweep
from fedloom.federation.state import State


@dataclass(frozen=True)
class Scores:
    """An entry for each sample, client after client."""

    losses: Tensor
    correct: Tensor
    sizes: list[int]

    @property
    def loss(self) -> float:
        return float(self.losses.double().mean())

    @property
    def accuracy(self) -> float:
        return float(self.correct.double().mean())

    @property
    def accuracy_by_client(self) -> float:
        return float(np.mean([own.double().mean() for own in self.correct.split(self.sizes)]))


def _loss_and_hit(labels: Tensor, logits: Tensor) -> list[Tensor]:
    return [functional.cross_entropy(logits.mT, labels, reduction="none"), logits.argmax(-1) == labels]


def score(executor: Executor, models: State, samples: Sequence[np.ndarray]) -> Scores:
    """Scores client i on the store rows `samples[i]`."""
    runtime = executor.runtime
    sizes = [len(own) for own in samples]

    def work(stacks: list[Tensor]) -> list[tuple[list[int], list[Tensor]]]:
        results = []
        for ids in stacks:
            clients = ids.tolist()
            network = executor.networks[executor.kinds[clients[0]]]
            weights = {name: models.rows(name, ids).to(runtime.images.device) for name in network.tensors}
            own = [samples[client] for client in clients]
            values = sweep(runtime, network, weights, own, [network.logits], _loss_and_hit)
            results.append((clients, [value.cpu() for value in values]))
        return results

    starts = np.cumsum(sizes) - sizes
    losses, correct = torch.empty(sum(sizes)), torch.empty(sum(sizes), dtype=torch.bool)
    for lane in executor.map(torch.arange(len(samples)), sizes, work):
        for clients, values in lane:
            places = torch.from_numpy(np.concatenate([starts[c] + np.arange(sizes[c]) for c in clients]))
            losses[places], correct[places] = values
    return Scores(losses, correct, sizes)


def named_scores(test: Scores, validation: Scores | None, train: Scores | None) -> dict[str, float]:
    named = {
        "test_accuracy": test.accuracy,
        "test_accuracy_by_client": test.accuracy_by_client,
        "test_loss": test.loss,
    }
    if validation:
        named |= {"validation_accuracy": validation.accuracy, "validation_loss": validation.loss}
    if train:
        named |= {
            "train_accuracy": train.accuracy,
            "train_loss": train.loss,
            "generalization_gap": test.loss - train.loss,
            "generalization_gap_error": train.accuracy - test.accuracy,
        }
    return named
