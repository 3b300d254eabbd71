"""The yardstick: one client after another, a DataLoader each, torch.optim.SGD and torch's default threads."""

import copy
import time

import numpy as np
import torch
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset

from fedloom.federation.experiment import Experiment


def dataset(experiment: Experiment, rows: np.ndarray) -> TensorDataset:
    """Decoded and normalised ahead of the timing."""
    images = experiment.images
    mean, std = (torch.tensor(values)[:, None, None] for values in (images.info.mean, images.info.std))
    return TensorDataset(
        (images.pixels[rows].cpu() / 255 - mean) / std, torch.from_numpy(images.labels[rows])
    )


def train(model, loader, part, epochs, lr, device):
    for name, parameter in model.named_parameters():
        parameter.requires_grad_(name in part)
    optimizer = torch.optim.SGD(
        [parameter for parameter in model.parameters() if parameter.requires_grad], lr
    )
    model.train()
    for _ in range(epochs):
        for images, labels in loader:
            optimizer.zero_grad()
            functional.cross_entropy(model(images.to(device)), labels.to(device)).backward()
            optimizer.step()


class PlainLoop:
    """Takes from the experiment only its data, first model, sampled clients and mixing weights."""

    def __init__(self, experiment: Experiment, device: torch.device) -> None:
        self.method, self.settings, self.device = experiment.method, experiment.settings.train, device
        self.model = copy.deepcopy(self.method.models[0]).to(device)
        partition, size = experiment.partition, self.settings.batch_size
        self.loaders = [DataLoader(dataset(experiment, own), size, shuffle=True) for own in partition.train]
        self.tests = [DataLoader(dataset(experiment, own), 256) for own in partition.test]
        self.weights = [self.copied(self.method.whole)] * len(self.loaders)

    def copied(self, names):
        state = self.model.state_dict()
        return {name: state[name].clone() for name in names}

    def blend(self, shares):
        return {
            name: sum(share * self.weights[client][name] for client, share in shares.items() if share)
            for name in self.method.shared
        }

    def run_round(self, number):
        method, sampled = self.method, self.method.sample(number).tolist()
        for client in sampled:
            self.model.load_state_dict(self.weights[client], strict=False)
            for phase in method.phases(None):
                train(self.model, self.loaders[client], phase.part, phase.epochs, phase.lr, self.device)
            self.weights[client] = self.copied(method.whole)
        if hasattr(method, "mixing"):
            mixed = [self.blend(dict(enumerate(row))) for row in method.mixing.to_dense().tolist()]
        elif hasattr(method, "mixing_weights"):
            rows = method.mixing_weights(number, torch.tensor(sampled)).tolist()
            mixed = [
                self.blend(dict(zip(sampled, row, strict=True)) | {own: 1 - sum(row)})
                for own, row in enumerate(rows)
            ]
        else:
            sizes = method.sizes[sampled] / method.sizes[sampled].sum()
            mixed = [self.blend(dict(zip(sampled, sizes.tolist(), strict=True)))] * len(self.weights)
        self.weights = [own | new for own, new in zip(self.weights, mixed, strict=True)]

    @torch.no_grad()
    def accuracy(self):
        hits = 0
        for weights, loader in zip(self.weights, self.tests, strict=True):
            self.model.eval().load_state_dict(weights, strict=False)
            for images, labels in loader:
                hits += int((self.model(images.to(self.device)).argmax(1).cpu() == labels).sum())
        return hits / sum(len(loader.dataset) for loader in self.tests)

    def timed_round(self, number):
        started = time.perf_counter()
        self.run_round(number)
        if number % self.settings.eval_every == 0 and number < self.settings.rounds:
            self.accuracy()
        if self.device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter() - started
