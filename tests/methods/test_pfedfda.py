import math

import pytest
import torch
from torch.distributions import MultivariateNormal
from torch.nn import functional

from fedloom.methods.gaussian import Gaussians, estimate, fit_beta, held_out_loss
from tests import plain
from tests.support import assert_close, client_weights, made_up_data, state_of, trained

PRIOR = torch.tensor([0.2, 0.3, 0.5], dtype=torch.float64)


def normal(*shape, seed=0):
    return torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def gaussians(seed):
    root = normal(5, 5, seed=seed)
    return Gaussians(normal(3, 5, seed=seed + 1), root @ root.T + torch.eye(5))


def test_head_by_hand():
    statistics = Gaussians(torch.tensor([[1.0, 0], [0, 2]]), torch.diag(torch.tensor([1.0, 2])))
    weight, bias = statistics.head(torch.tensor([0.5, 0.5]), epsilon=0)
    assert weight.tolist() == [[1, 0], [0, 1]]
    assert bias.tolist() == pytest.approx([-0.5 + math.log(0.5), -1 + math.log(0.5)])


def test_head_gives_the_bayes_posterior():
    statistics, rows = gaussians(0), normal(7, 5, seed=5)
    joint = MultivariateNormal(statistics.means, statistics.covariance).log_prob(rows[:, None]) + PRIOR.log()
    torch.testing.assert_close(
        functional.linear(rows, *statistics.head(PRIOR, epsilon=0)).softmax(1), joint.softmax(1)
    )


def test_estimate_by_hand():
    fallback = Gaussians(torch.full((3, 1), 9.0), torch.eye(1))
    found = estimate(torch.tensor([[1.0], [3.0], [5.0]]), torch.tensor([0, 0, 1]), fallback, ridge=1)
    assert (found.means.tolist(), found.covariance.item()) == (
        [[2], [5], [9]],
        pytest.approx(2 / 2 + 1 + 1e-4),
    )


def test_written_out_derivatives_equal_finite_differences():
    shared, local, rows, labels = gaussians(0), gaussians(2), normal(9, 5, seed=7), torch.arange(9) % 3

    def loss(*beta):
        return functional.cross_entropy(
            functional.linear(rows, *shared.blended(local, beta).head(PRIOR)), labels
        )

    h = 1e-6
    expected = [
        loss(0.3, 0.6),
        (loss(0.3 + h, 0.6) - loss(0.3 - h, 0.6)) / (2 * h),
        (loss(0.3, 0.6 + h) - loss(0.3, 0.6 - h)) / (2 * h),
    ]
    found = held_out_loss((0.3, 0.6), shared.shrunk(), local.shrunk(), PRIOR, rows, labels)
    torch.testing.assert_close(found, torch.stack(expected))


@pytest.mark.parametrize("single", [False, True])
def test_beta_trusts_local_data_when_the_global_means_are_wrong(single):
    labels, truth = torch.arange(300) % 3, torch.eye(3, 5, dtype=torch.float64) * 3
    rows, wrong = truth[labels] + normal(300, 5), Gaussians(truth.roll(1, 0), torch.eye(5).double())
    beta = fit_beta(rows, labels, wrong, PRIOR, 1, single)
    assert beta[0] > 0.9
    assert (beta[0] == beta[1]) or not single
    assert fit_beta(rows[:5], labels[:5], wrong, PRIOR, 1, single) == (0, 0)


def test_beta_0_leaves_the_global_statistics():
    run = trained({"name": "pfedfda", "beta": 0})
    first = run.method.initial_state().shared
    assert_close(
        {k: state_of(run).shared[k] for k in ("means", "covariance")},
        {k: first[k] for k in ("means", "covariance")},
    )


@pytest.mark.parametrize("clean_pass", [False, True])
def test_an_absent_class_keeps_its_mean_and_the_covariance_stays_sound(clean_pass):
    images, partition = made_up_data()
    images.labels[images.labels == 3] = 0
    run = trained({"name": "pfedfda", "clean_pass": clean_pass}, data=(images, partition))
    shared, first = state_of(run).shared, run.method.initial_state().shared
    torch.testing.assert_close(shared["means"][3], first["means"][3])
    assert not torch.allclose(shared["means"][0], first["means"][0])
    torch.testing.assert_close(shared["covariance"], shared["covariance"].T)
    assert torch.linalg.eigvalsh(shared["covariance"].double()).min() > 1 - 1e-4


def test_round_and_evaluation_against_a_plain_loop():
    run = trained({"name": "pfedfda", "beta": 0.25}, train={"rounds": 1, "participation": 1, "lr": 0.01})
    first = run.method.initial_state().shared
    start = Gaussians(first["means"].double(), first["covariance"].double())
    models, means, priors, sizes = [], 0, [], run.method.sizes.tolist()
    for client in range(5):
        labels = plain.samples(run, run.partition.train[client])[1]
        priors.append((torch.bincount(labels, minlength=4).double() / len(labels) + 1e-4) / (1 + 4e-4))
        head = dict(zip(run.method.personal, start.head(priors[-1]), strict=True))
        model, seen = plain.model_of(run, client, head), []

        def loss(model, images, labels, seen=seen):
            features = model.extractor(images)
            seen.append((features.detach().double(), labels))
            return functional.cross_entropy(model.head(features), labels)

        plain.train(run, model, client, 1, run.method.shared, loss=loss)
        local = estimate(*(torch.cat(column) for column in zip(*seen, strict=True)), start, 1)
        means = means + sizes[client] / sum(sizes) * (0.25 * local.means + 0.75 * start.means)
        models.append(model)
    expected = plain.mean(models, run.method.shared, sizes) | {"means": means.float()}
    shared = state_of(run).shared
    assert_close({name: shared[name] for name in expected}, expected)

    features, labels = plain.features(run, plain.model_of(run, 3, shared), 3)
    now = Gaussians(shared["means"].double(), shared["covariance"].double())
    local = estimate(features.double(), labels, now, 1)
    rare = torch.bincount(labels, minlength=4) <= 2
    assert rare.any()
    local.means[rare] = now.means[rare]
    weight = client_weights(run, run.final_models()["main"])["head.weight"][3]
    torch.testing.assert_close(
        weight, now.blended(local, (0.25, 0.25)).head(priors[3])[0].float(), atol=1e-4, rtol=1e-4
    )
