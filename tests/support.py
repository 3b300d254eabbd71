"""Small federations on made-up data."""

import numpy as np
import torch

from fedloom.data.splits import Partition
from fedloom.data.store import DatasetInfo
from fedloom.federation.experiment import Experiment
from fedloom.federation.images import Images
from fedloom.plugins import load_object
from fedloom.settings.methods import method_path
from fedloom.settings.study import RunSettings

CLASSES = 4
# With batches of 8: a lone last sample, an exact fit, short batches, and a client below one batch.
SIZES = (33, 24, 21, 10, 5)


def made_up_data(sizes=SIZES, unseen=0, validation=0, side=32, channels=3):
    """Each class has its own pattern under noise, and each client its own mix of classes."""
    generator = np.random.default_rng(7)
    splits, labels = ([], [], []), []
    for size in sizes:
        prior = generator.dirichlet(np.ones(CLASSES))
        for split, count in zip(splits, (size, validation, 3 + size // 4), strict=True):
            split.append(np.arange(len(labels), len(labels) + count))
            labels += generator.choice(CLASSES, count, p=prior).tolist()
    patterns = generator.integers(0, 128, (CLASSES, channels, side // 8, side // 8)).repeat(8, 2).repeat(8, 3)
    pixels = (patterns[labels] + generator.integers(0, 128, (len(labels), channels, side, side))).astype(
        np.uint8
    )
    mean, std = (0.5, 0.45, 0.4)[:channels], (0.2, 0.25, 0.3)[:channels]
    info = DatasetInfo("made-up", channels, side, tuple("abcd"), mean, std, "0")
    return Images(pixels, np.array(labels), info), Partition(*splits, unseen)


def experiment(method="fedavg", data=None, seed=0, start=True, **sections):
    method = {"name": method} if isinstance(method, str) else method
    defaults = {
        "train": {"rounds": 2, "participation": 0.6, "epochs": 2, "batch_size": 8, "lr": 0.05},
        "compute": {"workers": 2, "accelerator": "cpu"},
    }
    merged = {name: defaults.get(name, {}) | sections.get(name, {}) for name in {*defaults, *sections}}
    settings = RunSettings.model_validate({"method": method, **merged})
    run = Experiment(
        load_object(method_path(settings.method.name)), settings, *(data or made_up_data()), seed
    )
    if start:
        run.start(torch.device("cpu"))
    return run


def trained(*arguments, **keywords):
    run = experiment(*arguments, **keywords)
    for _ in range(run.settings.train.rounds):
        run.advance()
    return run


def state_of(run, federation="main"):
    return run.federations[federation].state


def client_weights(run, state=None):
    """Each model tensor with a row for every client, wherever the method keeps it."""
    return {name: (state or state_of(run)).rows(name, torch.arange(run.members)) for name in run.method.whole}


def assert_identical(first, second):
    assert first.keys() == second.keys()
    assert first
    for name in first:
        assert torch.equal(first[name], second[name]), name


def assert_close(first, second, tolerance=1e-4):
    """Rounding can flip a ReLU or a pooling choice, which moves a few weights by more than rounding."""
    assert first
    torch.testing.assert_close(dict(first), dict(second), atol=tolerance, rtol=tolerance)


def without_timings(history):
    return [{key: value for key, value in row.items() if not key.endswith("_seconds")} for row in history]


def clients_of(run, ids, number=1):
    """A method's view of some clients, largest first."""
    main = run.federations["main"]
    return main._clients(run.executor, main.state, torch.tensor(ids), number, "training")
