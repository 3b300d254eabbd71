import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from fedloom.federation.features import Features
from fedloom.methods.fedpac import feature_moments, head_shares
from fedloom.methods.simplex import minimize_on_simplex
from tests import plain
from tests.support import assert_close, client_weights, experiment, state_of


def doubles(*values):
    return torch.tensor(values, dtype=torch.float64)


def test_equal_moments_give_inverse_variance_shares():
    shares, fallbacks = head_shares(torch.ones(3, 2, 2), doubles(1, 2, 4))
    torch.testing.assert_close(shares, torch.tensor([[4, 2, 1]] * 3) / 7)
    assert fallbacks == 0


def test_two_clients_by_hand():
    shares, _ = head_shares(torch.tensor([[[0.0, 0, 0]], [[1.0, 1, 1]]]), doubles(1, 2))
    assert shares[0].tolist() == pytest.approx([5 / 6, 1 / 6])


def test_a_client_without_variance_keeps_its_head_and_is_counted():
    shares, fallbacks = head_shares(torch.eye(2)[:, None], doubles(0, 2))
    assert (shares[0].tolist(), fallbacks) == ([1, 0], 1)


def test_moments_by_hand():
    zeros = torch.zeros(4, dtype=torch.int64)
    values = torch.tensor([[1.0, 0], [3, 0], [0, 2], [0, 2]])
    moments, variances = feature_moments(Features(values, torch.tensor([0, 0, 1, 1]), zeros, zeros, 1), 2)
    assert (moments[0].tolist(), variances.tolist()) == ([[1, 0], [0, 1]], [0.625])


@given(st.integers(1, 30), st.integers(0, 1000))
@settings(max_examples=40, deadline=None, derandomize=True)
def test_the_solution_meets_the_optimality_conditions(count, seed):
    generator = np.random.default_rng(seed)
    rows = generator.normal(size=(count, 4))
    matrix = np.diag(generator.random(count) + 1e-3) + rows @ rows.T
    solution = minimize_on_simplex(matrix)
    assert solution.min() >= 0
    assert solution.sum() == pytest.approx(1)
    assert (matrix @ solution).min() >= (1 - 1e-6) * solution @ matrix @ solution


def test_second_round_against_a_plain_loop():
    run = experiment({"name": "fedpac", "alignment": 2}, train={"participation": 1})
    run.advance()
    state_of(run).shared["has_prototype"][2] = False
    weights, centroids = (
        {k: v.clone() for k, v in client_weights(run).items()},
        state_of(run).shared["prototypes"],
    )
    run.advance()
    models, moments, variances, pooled = [], [], [], []
    for client in range(5):
        model = plain.model_of(run, client, {name: rows[client] for name, rows in weights.items()})
        features, labels = plain.features(run, model, client)
        moments.append(torch.stack([features[labels == c].sum(0) / len(labels) for c in range(4)]))
        variances.append((features.square().sum(1).mean() - moments[-1].square().sum()) / len(labels))
        targets = centroids.clone()
        targets[2] = features[labels == 2].mean(0)

        def loss(model, images, labels, targets=targets):
            features = model.extractor(images)
            return functional.cross_entropy(model.head(features), labels) + 2 * functional.mse_loss(
                features, targets[labels]
            )

        plain.train(run, model, client, 2, run.method.personal, epochs=1, lr=0.1)
        plain.train(run, model, client, 2, run.method.shared, loss=loss)
        models.append(model)
        pooled.append(plain.features(run, model, client))
    features, labels = (torch.cat(column) for column in zip(*pooled, strict=True))
    shared = plain.mean(models, run.method.shared, run.method.sizes.tolist())
    shared["prototypes"] = torch.stack([features[labels == c].mean(0) for c in range(4)])
    assert_close({name: state_of(run).shared[name] for name in shared}, shared)
    shares, _ = head_shares(torch.stack(moments), torch.stack(variances).double())
    for client in range(5):
        head = {name: state_of(run).personal[name][client] for name in run.method.personal}
        assert_close(head, plain.mean(models, run.method.personal, shares[client].tolist()))
