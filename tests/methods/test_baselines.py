"""Each baseline against its own description, written as a plain loop, and against hand-worked values."""

import copy

import pytest
import torch
from torch.nn import functional

from fedloom.federation.saved import load_client_model, save_models
from tests import plain
from tests.support import (
    assert_close,
    assert_identical,
    client_weights,
    clients_of,
    experiment,
    made_up_data,
    state_of,
    trained,
)

EVERYONE = {"participation": 1}


def row(weights, client):
    return {name: rows[client] for name, rows in weights.items()}


def pulled(strength, anchor):
    def loss(model, images, labels):
        distance = sum((value - anchor[name]).square().sum() for name, value in model.named_parameters())
        return plain.cross_entropy(model, images, labels) + strength / 2 * distance

    return loss


def test_fedprox_trains_on_the_proximal_loss():
    run = trained({"name": "fedprox", "mu": 2}, train=EVERYONE | {"rounds": 1, "clip_norm": 1})
    models = [plain.model_of(run, client) for client in range(5)]
    for client, model in enumerate(models):
        plain.train(run, model, client, 1, run.method.whole, loss=pulled(2, run.method.initial))
    assert_close(state_of(run).shared, plain.mean(models, run.method.whole, run.method.sizes.tolist()))


def test_without_a_gradient_the_pull_shrinks_the_distance_geometrically():
    run = experiment()
    clients = clients_of(run, [0])
    anchor = {"head.bias": run.method.initial["head.bias"] - 1}
    clients.train(
        run.method.phase(
            ("head.bias",), steps=3, pull=2, anchor=anchor, loss=lambda batch: 0 * batch.logits[..., 0]
        )
    )
    torch.testing.assert_close(
        clients.weights["head.bias"][0] - anchor["head.bias"], torch.full((4,), 0.9**3)
    )


def test_ditto_pulls_to_the_model_received_this_round():
    run = experiment({"name": "ditto", "pull": 2, "personal_epochs": 1}, train=EVERYONE)
    run.advance()
    before = state_of(run).copy()
    run.advance()
    model = plain.model_of(run, 2, row(before.personal, 2))
    plain.train(run, model, 2, 2, run.method.whole, epochs=1, loss=pulled(2, before.shared))
    assert_close(row(state_of(run).personal, 2), plain.tensors(model))


@pytest.mark.parametrize("phase", [0, 1])
def test_a_fixed_part_does_not_change_at_all(phase):
    run = experiment("fedrep", train={"weight_decay": 0.1, "momentum": 0.9})
    clients = clients_of(run, [0, 1])
    before = {name: rows.clone() for name, rows in clients.weights.items()}
    clients.train(run.method.phases(clients)[phase])
    changed = {name for name, rows in clients.weights.items() if not torch.equal(rows, before[name])}
    assert changed == set((run.method.personal, run.method.shared)[phase])


def test_fedbn_keeps_each_clients_statistics():
    run = experiment("fedbn", data=made_up_data((10, 30)), train=EVERYONE | {"epochs": 0})
    state_of(run).personal["extractor.norm1.running_mean"][1] = 4
    run.advance()
    assert state_of(run).personal["extractor.norm1.running_mean"][:, 0].tolist() == [0, 4]
    assert not any("norm" in name for name in state_of(run).shared)


def test_fedbabu_keeps_the_first_head_and_scores_a_fine_tuned_copy():
    run = trained({"name": "fedbabu", "finetune_epochs": 1}, train={"weight_decay": 0.1})
    assert (state_of(run).personal["head.weight"] == run.method.initial["head.weight"]).all()
    model = plain.model_of(run, 3, state_of(run).shared)
    plain.train(run, model, 3, 2, run.method.whole, epochs=1, purpose="personalization")
    assert_close(row(client_weights(run, run.final_models()["main"]), 3), plain.tensors(model))


@pytest.mark.parametrize(("variant", "after"), [("first_order", 0.2), ("hessian_free", 0.36)])
def test_perfedavg_step_on_w_squared(variant, after):
    method = experiment({"name": "perfedavg", "variant": variant, "inner_lr": 0.1}, start=False).method
    w = torch.ones(1, 1, dtype=torch.float64)
    assert float(w - 0.5 * method.meta_gradient(w, lambda at, batch: 2 * at)) == pytest.approx(after)


@pytest.mark.parametrize("delta", [1e-3, 10])
def test_perfedavg_difference_is_the_hessian_product_on_a_quadratic(delta):
    method = experiment({"name": "perfedavg", "inner_lr": 0.1, "delta": delta}, start=False).method
    hessian, w = torch.tensor([[2.0, 1.0], [1.0, 3.0]]).double(), torch.tensor([[1.0, -2.0]]).double()
    shrink = torch.eye(2) - 0.1 * hessian
    torch.testing.assert_close(
        method.meta_gradient(w, lambda at, batch: at @ hessian), w @ shrink @ hessian @ shrink
    )


@pytest.mark.parametrize("variant", ["first_order", "hessian_free"])
@pytest.mark.parametrize("alpha", [0, 0.05])
def test_perfedavg_against_exact_second_derivatives(variant, alpha):
    """With alpha 0 this is plain SGD on every step's second batch."""
    method = {"name": "perfedavg", "variant": variant, "inner_lr": alpha, "local_steps": 2}
    run = trained(
        method,
        model={"name": "tests.custom_models:softmax_regression"},
        train=EVERYONE | {"rounds": 1, "clip_norm": None},
    )
    models = [plain.model_of(run, client) for client in range(5)]
    for client, model in enumerate(models):
        work = [
            batch for epoch in range(6) for batch in plain.batches(run, client, 1, run.method.whole, epoch)
        ]
        for first, second, third in (work[:3], work[3:6]):
            adapted = copy.deepcopy(model)
            for value, gradient in zip(
                adapted.parameters(),
                torch.autograd.grad(plain.cross_entropy(model, *first), list(model.parameters())),
                strict=True,
            ):
                value.data -= alpha * gradient
            outer = torch.autograd.grad(plain.cross_entropy(adapted, *second), list(adapted.parameters()))
            inner = torch.autograd.grad(
                plain.cross_entropy(model, *third), list(model.parameters()), create_graph=True
            )
            products = torch.autograd.grad(inner, list(model.parameters()), outer)
            for value, gradient, product in zip(model.parameters(), outer, products, strict=True):
                value.data -= 0.05 * (gradient - alpha * product * (variant == "hessian_free"))
    assert_close(state_of(run).shared, plain.mean(models, run.method.whole, [1] * 5))


def test_fedproto_aligns_to_prototypes_and_sends_last_epochs_means():
    run = experiment({"name": "fedproto", "alignment": 3}, train=EVERYONE)
    run.advance()
    state_of(run).shared["has_prototype"][1] = False
    before = state_of(run).copy()
    run.advance()
    sums, senders = torch.zeros(4, 84), torch.zeros(4, 1)
    for client in range(5):
        seen = []

        def loss(model, images, labels, seen=seen):
            features = model.extractor(images)
            seen.extend(zip(labels.tolist(), features.detach(), strict=True))
            distances = (features - before.shared["prototypes"][labels]).square()[labels != 1]
            return (
                functional.cross_entropy(model.head(features), labels)
                + 3 * distances.sum() / features.numel()
            )

        model = plain.model_of(run, client, row(before.personal, client))
        plain.train(run, model, client, 2, run.method.whole, loss=loss)
        assert_close(row(client_weights(run), client), plain.tensors(model))
        last_epoch = seen[len(seen) // 2 :]
        for label in {label for label, _ in last_epoch}:
            sums[label] += torch.stack([z for own, z in last_epoch if own == label]).mean(0)
            senders[label] += 1
    torch.testing.assert_close(state_of(run).shared["prototypes"], sums / senders, atol=1e-4, rtol=1e-4)


def test_fedproto_class_of_one_client_is_that_clients_mean_and_an_unsent_class_is_kept():
    images, partition = made_up_data((12, 9))
    images.labels[partition.train[0]], images.labels[partition.train[1]] = 0, 1
    run = experiment("fedproto", data=(images, partition), train=EVERYONE, compute={"stack": 1})
    state_of(run).shared["prototypes"][3] = 7
    sent = run.method.local_update(clients_of(run, [1])).listed["means"]
    run.advance()
    torch.testing.assert_close(state_of(run).shared["prototypes"][1], sent[0, 1])
    assert (state_of(run).shared["prototypes"][3] == 7).all()


def test_fedproto_model_returns_negative_squared_distances_once_its_client_has_trained(tmp_path):
    run = trained("fedproto", train={"rounds": 1})
    save_models(tmp_path / "models", run, run.final_models())
    images, _ = plain.samples(run, [0, 1])
    for client in range(5):
        model = plain.model_of(run, client, row(client_weights(run), client)).eval()
        expected = model(images)
        if client in run.method.sample(1):
            expected = -torch.cdist(model.extractor(images), state_of(run).shared["prototypes"]).square()
        torch.testing.assert_close(
            load_client_model(tmp_path, client).network(images), expected, atol=1e-3, rtol=1e-3
        )


def test_fedas_round():
    run = experiment({"name": "fedas", "alignment_batch_size": 6}, train=EVERYONE)
    run.advance()
    before = state_of(run).copy()
    run.advance()
    models, traces = [], []
    for client in range(5):
        model = plain.model_of(run, client, row(before.personal, client))
        old, old_labels = plain.features(run, model, client)

        def alignment(model, images, labels, old=old, old_labels=old_labels):
            features = model.extractor(images)
            return sum(
                (features[labels == c] - old[old_labels == c].mean(0)).square().mean()
                for c in labels.unique()
            )

        model.load_state_dict(before.shared, strict=False)
        plain.train(run, model, client, 2, run.method.shared, epochs=1, lr=0.01, loss=alignment, size=6)
        plain.train(run, model, client, 2, run.method.whole)
        assert_close(row(state_of(run).personal, client), plain.tensors(model))
        rows = run.partition.train[client]
        pieces = (
            [rows[k : k + 8] for k in range(0, len(rows), 8)]
            if client
            else [*rows[:24].reshape(3, 8), rows[24:]]
        )
        traces.append(sum(squared_gradient(run, model, piece) for piece in pieces))
        models.append(model)
    assert_close(state_of(run).shared, plain.mean(models, run.method.shared, traces))


def squared_gradient(run, model, rows):
    loss = plain.cross_entropy(model.eval(), *plain.samples(run, rows))
    return float(
        sum(gradient.square().sum() for gradient in torch.autograd.grad(loss, list(model.parameters())))
    )


def test_fedas_trace_at_batch_1_sums_the_samples_squared_gradients_and_changes_nothing():
    run = experiment("fedas", train={"batch_size": 1})
    clients = clients_of(run, [3, 4])
    before = {name: rows.clone() for name, rows in clients.weights.items()}
    expected = [
        sum(squared_gradient(run, plain.model_of(run, c), [r]) for r in run.partition.train[c])
        for c in (3, 4)
    ]
    assert run.method.fisher_traces(clients).tolist() == pytest.approx(expected, rel=1e-4)
    assert_identical(clients.weights, before)


def test_fedas_does_not_depend_on_the_order_of_clients_or_touch_the_server():
    run = trained("fedas", train=EVERYONE | {"rounds": 1})
    before = state_of(run).copy()
    uploads = [
        {c: run.method.local_update(clients_of(run, [c], 2)) for c in order} for order in ([0, 1], [1, 0])
    ]
    assert_identical(uploads[0][1].averaged, uploads[1][1].averaged)
    assert_identical(state_of(run).flat(), before.flat())


@pytest.mark.parametrize(("scale", "weighting"), [(1000, "fisher"), (0, "size")])
def test_fedas_weights_are_scale_free_and_fall_back_to_sizes(scale, weighting):
    run = experiment("fedas")
    traces = run.method.fisher_traces
    run.method.fisher_traces = lambda clients: scale * traces(clients)
    assert run.advance()["fallbacks"] == (scale == 0)
    other = trained({"name": "fedas", "weighting": weighting}, train={"rounds": 1})
    assert_close(state_of(run).shared, state_of(other).shared)
