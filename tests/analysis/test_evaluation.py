import pytest
import torch

from fedloom.analysis.evaluation import Predictions, accuracy_figures, history_figures


def client(right, wrong, label):
    labels = torch.full((right + wrong,), label)
    return Predictions(torch.tensor([label] * right + [2] * wrong), labels, torch.zeros(len(labels)), 4)


def test_accuracies_under_their_own_names():
    assert accuracy_figures([client(9, 1, 0), client(45, 45, 1)]) == pytest.approx(
        {
            "test_accuracy": 0.54,
            "test_accuracy_by_client": 0.70,
            "test_accuracy_worst_tenth": 0.5,
            "test_accuracy_by_class": 0.70,
        }
    )


def test_worst_tenth_of_twenty_clients_is_two():
    clients = [client(right, 20 - right, 0) for right in range(20)]
    assert accuracy_figures(clients)["test_accuracy_worst_tenth"] == pytest.approx(0.025)


def test_rounds_to_target_and_totals():
    costs = {"bytes_sent": 10, "busiest_node_bytes": 4, "train_seconds": 1, "eval_seconds": 0.5}
    history = [{"round": 1, "test_accuracy": 0.2}, {"round": 2}, {"round": 3, "test_accuracy": 0.6}]
    history = [row | costs for row in history]
    totals = {"bytes_sent": 30, "busiest_node_bytes": 4, "train_seconds": 3, "eval_seconds": 1.5}
    assert history_figures(history, 0.6) == totals | {"rounds_to_target": 3}
    assert history_figures(history, 0.61) == totals
