"""Local training as anyone would write it: one client, an ordinary module, torch.optim.SGD.

It shares nothing with the product but the seeded order of the samples.
"""

import copy
import zlib

import torch
from torch import nn
from torch.nn import functional

from fedloom.randomness import stream


def tensors(model):
    return {name: value for name, value in model.state_dict().items() if value.is_floating_point()}


def model_of(run, client, weights=None):
    model = copy.deepcopy(run.method.models[run.method.kinds[client]])
    model.load_state_dict(weights or {}, strict=False)
    return model


def samples(run, rows):
    info = run.images.info
    mean, std = (torch.tensor(values)[:, None, None] for values in (info.mean, info.std))
    return (run.images.pixels[rows] / 255 - mean) / std, torch.from_numpy(run.images.labels[rows])


def batches(run, client, number, part, epoch, size=None, purpose="training"):
    size = size or run.settings.train.batch_size
    rows = run.partition.train[client]
    key = zlib.crc32(" ".join(sorted(part)).encode())
    rows = rows[stream(run.seed, f"{purpose} batches", number, client, key, epoch).permutation(len(rows))]
    pieces = [rows[first : first + size] for first in range(0, len(rows), size)]
    if size > 1 and len(pieces) > 1 and len(pieces[-1]) == 1:
        pieces[-2:] = [rows[-size - 1 :]]
    return [samples(run, piece) for piece in pieces]


def cross_entropy(model, images, labels):
    return functional.cross_entropy(model(images), labels)


def train(run, model, client, number, part, epochs=None, steps=None, lr=None, loss=cross_entropy, **order):
    settings = run.settings.train
    part = [name for name in part if name in tensors(model)]
    if not part:
        return
    for name, layer in model.named_modules():
        if isinstance(layer, nn.BatchNorm2d | nn.BatchNorm1d):
            layer.train(f"{name}.running_mean" in part)
    parameters = [value for name, value in model.named_parameters() if name in part]
    lr = settings.lr if lr is None else lr
    optimizer = torch.optim.SGD(parameters, lr, settings.momentum, weight_decay=settings.weight_decay)
    epochs = steps or (settings.epochs if epochs is None else epochs)
    work = [batch for epoch in range(epochs) for batch in batches(run, client, number, part, epoch, **order)][
        :steps
    ]
    for step, (images, labels) in enumerate(work):
        if settings.lr_schedule == "inverse":
            optimizer.param_groups[0]["lr"] = lr / ((number - 1) * len(work) + step + 1)
        if settings.lr_schedule == "horizon":
            optimizer.param_groups[0]["lr"] = lr / (settings.rounds**0.5 * len(work))
        model.zero_grad()
        loss(model, images, labels).backward()
        if settings.clip_norm:
            nn.utils.clip_grad_norm_(parameters, settings.clip_norm)
        optimizer.step()


@torch.no_grad()
def features(run, model, client):
    images, labels = samples(run, run.partition.train[client])
    return model.eval().extractor(images), labels


def mean(models, names, weights):
    return {
        name: sum(weight * tensors(model)[name] for model, weight in zip(models, weights, strict=True))
        / sum(weights)
        for name in names
    }
