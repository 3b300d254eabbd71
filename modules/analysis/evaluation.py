"""Final figures, from the saved models as ordinary modules: a path independent of the training's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchmetrics.functional.classification import multiclass_accuracy, multiclass_stat_scores

from fedloom.analysis.stability import loss_differences, neighbouring, parameter_distances
from fedloom.analysis.trained_run import TrainedRun
from fedloom.federation.scoring import Scores, named_scores
from fedloom.history import Row


@dataclass(frozen=True)
class Predictions:
    """For one client's samples."""

    classes: Tensor
    labels: Tensor
    losses: Tensor
    class_count: int


@torch.no_grad()
def predict(run: TrainedRun, model: nn.Module, rows: np.ndarray) -> Predictions:
    parts = []
    for images, labels in run.batches(rows):
        logits = model(images)
        parts.append((logits.argmax(1), labels, functional.cross_entropy(logits, labels, reduction="none")))
    classes, labels, losses = (torch.cat(column).cpu() for column in zip(*parts, strict=True))
    return Predictions(classes, labels, losses, len(run.store.info.classes))


def commonest_class(run: TrainedRun, client: int) -> Predictions:
    guess = int(np.bincount(run.store.labels[run.partition.train[client]]).argmax())
    labels = torch.from_numpy(run.store.labels[run.partition.test[client]])
    return Predictions(
        torch.full_like(labels, guess), labels, torch.zeros(len(labels)), len(run.store.info.classes)
    )


def _joined(clients: Sequence[Predictions]) -> tuple[Tensor, Tensor]:
    return torch.cat([own.classes for own in clients]), torch.cat([own.labels for own in clients])


def accuracy(clients: Sequence[Predictions]) -> float:
    """Pooled over the samples of all the given clients."""
    predicted, labels = _joined(clients)
    counts = multiclass_stat_scores(predicted, labels, clients[0].class_count, "micro", validate_args=False)
    hits, _, _, _, samples = counts.tolist()
    return hits / samples


def accuracy_figures(clients: Sequence[Predictions]) -> Row:
    own = np.sort([accuracy([client]) for client in clients])
    predicted, labels = _joined(clients)
    recalls = multiclass_accuracy(
        predicted, labels, clients[0].class_count, average="none", validate_args=False
    )
    return {
        "test_accuracy": accuracy(clients),
        "test_accuracy_by_client": float(own.mean()),
        "test_accuracy_worst_tenth": float(own[: max(1, len(own) // 10)].mean()),
        "test_accuracy_by_class": float(recalls[labels.unique()].mean()),
    }


def history_figures(history: Sequence[Row], target: float) -> Row:
    figures = {
        key: sum(row[key] for row in history) for key in ("bytes_sent", "train_seconds", "eval_seconds")
    }
    figures["bytes_sent"] = round(figures["bytes_sent"])
    figures["busiest_node_bytes"] = sum(row["busiest_node_bytes"] for row in history) / len(history)
    reached = [int(row["round"]) for row in history if row.get("test_accuracy", -1) >= target]
    return figures | ({"rounds_to_target": reached[0]} if reached else {})


def _scores(clients: Sequence[Predictions]) -> Scores | None:
    if not clients:
        return None
    predicted, labels = _joined(clients)
    return Scores(
        torch.cat([own.losses for own in clients]), predicted == labels, [len(own.labels) for own in clients]
    )


def twin_figures(run: TrainedRun, test: Sequence[Predictions]) -> Row:
    models, partition = run.models, run.partition
    twin = models.state("twin")
    neighbour = neighbouring(
        run.settings.stability.perturb, partition.train, partition.test, models.members, models.seed
    )
    losses = [
        predict(run, run.model(client, twin), partition.test[client]).losses
        for client in range(models.members)
    ]
    figures = parameter_distances(
        models.state(), twin, models.parameter_names, models.personal, models.members
    )
    return figures | loss_differences(
        torch.cat([own.losses for own in test]), torch.cat(losses), neighbour.compared
    )


def evaluate(run: TrainedRun, history: Sequence[Row], target: float) -> tuple[Row, list[Row]]:
    """The run's figures, and a row for each client."""
    partition, members = run.partition, run.models.members
    test, train, validation, before = [], [], [], []
    for client, rows in enumerate(partition.test):
        model = run.model(client)
        test.append(predict(run, model, rows))
        if client >= members:
            before.append(predict(run, run.model(client, run.models.state("unseen_before")), rows))
            continue
        train.append(predict(run, model, partition.train[client]))
        if len(partition.validation[client]):
            validation.append(predict(run, model, partition.validation[client]))
    guesses = [commonest_class(run, client) for client in range(len(test))]

    kept = run.record["selected_round"]
    tested = _scores(test[:members])
    assert tested is not None
    # The kept row supplies only what needs the federation's state, such as the consensus distance.
    figures = history[kept - 1] | {"round": kept} | named_scores(tested, _scores(validation), _scores(train))
    figures |= accuracy_figures(test[:members]) | history_figures(history, target)
    figures["majority_accuracy"] = accuracy(guesses[:members])
    figures["majority_accuracy_by_client"] = float(np.mean([accuracy([own]) for own in guesses[:members]]))
    figures["never_sampled_clients"] = run.models.rounds_joined[:members].count(0)
    if "fallbacks" in figures:
        figures["fallbacks"] = round(sum(row.get("fallbacks", 0) for row in history))
    if run.settings.stability.perturb != "none":
        figures |= twin_figures(run, test[:members])
    if before:
        figures["unseen_accuracy_before"] = accuracy(before)
        figures["unseen_accuracy_after"] = accuracy(test[members:])
        figures["unseen_majority_accuracy"] = accuracy(guesses[members:])

    clients: list[Row] = [
        {
            "client": client,
            "train_samples": len(partition.train[client]),
            "test_samples": len(partition.test[client]),
            "rounds_joined": run.models.rounds_joined[client],
            "test_accuracy": accuracy([test[client]]),
            "majority_accuracy": accuracy([guesses[client]]),
            "unseen": int(client >= members),
        }
        for client in range(len(test))
    ]
    for row, predictions in zip(clients[members:], before, strict=True):
        row["test_accuracy_before"] = accuracy([predictions])
    return figures, clients
