"""What the throughput benchmark runs. Like the training core, it needs no pydantic, DVC or MLflow."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from fedloom.data.dirichlet import deal_dirichlet
from fedloom.federation.experiment import Experiment
from fedloom.federation.images import Images
from fedloom.plugins import load_object

SPLIT = {"personal": ("head",), "personal_epochs": 2, "personal_steps": None, "personal_lr": None}
# name -> (class, its settings at their defaults)
METHODS = {
    "fedavg": ("FedAvg", {}),
    "fedrep": ("FedRep", SPLIT),
    "dpfl": ("DPFL", SPLIT | {"personal_epochs": 1, "topology": "regular", "neighbours": 4, "edges": ()}),
    "fedsimsup": (
        "FedSimSup",
        SPLIT
        | {
            "supervisor": ("lenet5_small",),
            "architecture": "parallel",
            "similarity": True,
            "C": 40,
            "gamma": 3 / 7,
        },
    ),
}


@dataclass(frozen=True)
class Workload:
    """The defaults are workload W."""

    method: str = "fedavg"
    model: str = "lenet5"
    norm: str = "none"
    clients: int = 100
    participation: float = 0.1
    epochs: int = 5
    batch_size: int = 32
    lr: float = 0.05  # without clipping or normalisation, 0.1 can diverge
    evaluate: bool = False
    images: int = 60_000
    shape: tuple[int, int] = (3, 32)  # channels and side
    classes: int = 10
    alpha: float | None = 0.1  # None: writers of FEMNIST's sizes
    rounds: int = 5  # timed, after one that warms up


LARGE = {
    "norm": "group",
    "clients": 20,
    "participation": 0.2,
    "epochs": 1,
    "lr": 0.01,
    "alpha": 0.3,
    "rounds": 1,
}
WORKLOADS = {
    "W": Workload(rounds=10),
    "fedrep": Workload("fedrep", epochs=3, evaluate=True),
    "fedsimsup": Workload("fedsimsup", epochs=3, lr=0.02, evaluate=True, rounds=3),
    "batchnorm": Workload(norm="batch"),
    "batch10": Workload(batch_size=10, lr=0.01, rounds=3),
    "batch128": Workload(clients=20, participation=0.2, batch_size=128, rounds=3),
    "dpfl": Workload("dpfl", epochs=1, rounds=1),
    "femnist": Workload(clients=360, images=81_000, shape=(1, 32), classes=62, alpha=None, rounds=3),
    "64x64": Workload(images=20_000, shape=(3, 64), rounds=3),
    "resnet18": Workload(model="resnet18", images=2400, **LARGE),
    "vgg11": Workload(model="vgg11", images=6000, **LARGE),
}


def load_images(workload: Workload, store: Path | None) -> Images:
    """A workspace's store where its shape fits the workload, else a pattern for each class under noise."""
    channels, side = workload.shape
    if store:
        from fedloom.data.store import open_store

        real = open_store(store)
        if (real.info.channels, real.info.size, len(real.info.classes)) == (channels, side, workload.classes):
            return Images(real.images, real.labels, real.info)
    generator = np.random.default_rng(0)
    labels = generator.integers(workload.classes, size=workload.images)
    patterns = generator.integers(64, size=(workload.classes, channels, 4, 4), dtype=np.uint8)
    patterns = patterns.repeat(side // 4, 2).repeat(side // 4, 3)
    pixels = generator.integers(192, size=(workload.images, channels, side, side), dtype=np.uint8)
    for label, pattern in enumerate(patterns):
        pixels[labels == label] += pattern
    classes, mean, std = range(workload.classes), (0.5,) * channels, (0.25,) * channels
    info = SimpleNamespace(name="made up", channels=channels, size=side, classes=classes, mean=mean, std=std)
    return Images(pixels, labels, info)


def deal(workload: Workload, labels: np.ndarray, seed: int) -> SimpleNamespace:
    generator = np.random.default_rng(seed)
    rows = generator.permutation(len(labels))[: workload.images]
    if workload.alpha is None:
        sizes = generator.normal(226, 89, workload.clients).clip(20)
        shares = np.split(rows, (sizes.cumsum() / sizes.sum() * len(rows)).astype(int)[:-1])
    else:
        rows = rows[np.argsort(labels[rows], kind="stable")]
        owners, _ = deal_dirichlet(np.bincount(labels[rows]), workload.clients, workload.alpha, 10, generator)
        shares = [generator.permutation(rows[owners == client]) for client in range(workload.clients)]
    return SimpleNamespace(
        train=[own[len(own) // 4 :] for own in shares],
        test=[own[: len(own) // 4] for own in shares],
        validation=list(itertools.repeat(rows[:0], len(shares))),
        unseen=0,
    )


def make_experiment(workload: Workload, images: Images, seed: int, precision: str = "32") -> Experiment:
    rounds = workload.rounds + 2  # the last round, which always evaluates everything, is not timed
    class_name, method = METHODS[workload.method]
    train = SimpleNamespace(
        **{key: getattr(workload, key) for key in ("participation", "epochs", "batch_size", "lr")},
        rounds=rounds,
        steps=None,
        lr_schedule="constant",
        momentum=0.0,
        weight_decay=0.0,
        augment=False,
        clip_norm=None,
        eval_every=1 if workload.evaluate else rounds,
        train_loss_every=rounds,
        select_round="last",
    )
    settings = SimpleNamespace(
        model=SimpleNamespace(name=workload.model, norm=workload.norm),
        method=SimpleNamespace(**method),
        train=train,
        stability=SimpleNamespace(perturb="none"),
        compute=SimpleNamespace(
            accelerator="auto", precision=precision, workers=None, stack=None, devices=1, nodes=1
        ),
    )
    method_class = load_object(f"fedloom.methods.{workload.method}:{class_name}")
    return Experiment(method_class, settings, images, deal(workload, images.labels, seed), seed)
