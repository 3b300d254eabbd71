"""Runs one phase on a stack of clients."""

from __future__ import annotations

import itertools
import math
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from fedloom.errors import UserError
from fedloom.federation.batching import Block, batch_count, counted_blocks, epoch_blocks
from fedloom.federation.features import Features
from fedloom.federation.inference import sweep
from fedloom.federation.layers import Pass
from fedloom.federation.operations import IMAGES
from fedloom.federation.phase import Batch, Phase
from fedloom.federation.schedules import rate_factors
from fedloom.federation.sgd import StackedSGD
from fedloom.federation.state import Weights
from fedloom.randomness import derived_seed, stream

if TYPE_CHECKING:
    from fedloom.federation.clients import Clients


@dataclass(frozen=True)
class Feed:
    """A block's indices as tensors [clients, slots], put on the device before the steps start."""

    samples: Tensor  # within the stack's samples
    rows: Tensor  # within the store
    labels: Tensor
    share: Tensor
    rates: Tensor  # [clients, 1]
    augmentations: Tensor | None
    padded: bool
    block: Block


class Descent:
    def __init__(self, clients: Clients, phase: Phase) -> None:
        self.clients, self.phase = clients, phase
        self.runtime, self.network = clients.runtime, clients.network
        part = frozenset(phase.part).intersection(self.network.tensors)
        self.trained = frozenset() if phase.probe else part - self.network.frozen_statistics
        self.names = [name for name in self.network.parameters if name in part]
        self.weights = {name: clients.weights[name] for name in self.network.tensors}
        self.starts = np.cumsum(clients.sizes) - clients.sizes
        self.store_rows = np.concatenate(clients.samples)
        # Keyed by the trained part and not by the method, so that equivalent methods read equal batches.
        self.part_key = zlib.crc32(" ".join(sorted(part)).encode())
        self.seen: list[tuple[Feed, Tensor]] = []
        self._narrowed: dict[int, Weights] = {}
        self._augmentations: dict[tuple[int, int], np.ndarray] = {}

    def run(self) -> Weights:
        """Returns the tensors that the phase changed."""
        phase = self.phase
        if not self.names or not (phase.steps or phase.epochs):
            return {}
        statistics = {
            name: self.weights[name].clone(memory_format=torch.contiguous_format)
            for name in self.weights
            if name in self.trained and name not in self.names
        }
        self.weights |= statistics
        self.optimizer = StackedSGD(phase, self.weights, self.names)
        self.constants = self._constants()
        self.route = self.network.route([self.network.logits, self.network.features], self.constants)
        self.seed = 0 if self.network.stackable else derived_seed(*self._coordinates("layers", 0, 0))
        for blocks in self._blocks():
            feeds = self._feeds(blocks)
            for first in range(0, len(feeds), phase.batches_per_step):
                self._step(feeds[first : first + phase.batches_per_step])
        return self.optimizer.named(self.optimizer.parameters) | statistics

    def _step(self, feeds: list[Feed]) -> None:
        self.runtime.stop_if_cancelled()
        parameters = self.optimizer.parameters[: len(feeds[0].labels)]
        direction = self.phase.direction(parameters, lambda at, which: self._gradient(at, feeds[which]))
        self.runtime.step(self.optimizer, direction, feeds[0].rates)

    def _gradient(self, parameters: Tensor, feed: Feed) -> Tensor:
        width = len(parameters)
        if width not in self._narrowed:
            fixed = (name for name in self.weights if name not in self.names)
            self._narrowed[width] = {name: self.weights[name][:width].contiguous() for name in fixed}
        parameters, trained = self.optimizer.differentiable(parameters)
        weights = self._narrowed[width] | trained
        values = {name: kept[feed.samples] for name, kept in self.constants.items()}
        if IMAGES in self.route.inputs:
            values[IMAGES] = self.runtime.images.stacked(
                feed.rows, feed.augmentations, self.network.samples_last
            )
        seed = self.seed + int(feed.block.index[0])
        with self.runtime.autocast():
            run = Pass(width, weights, self.trained, feed.share if feed.padded else None, seed)
            logits, features = self.network.run(self.route, values, run)
        batch = Batch(logits.float(), features.float(), feed.labels, feed.share, weights)
        losses = self.phase.loss(batch)
        if losses.shape != feed.share.shape:  # a mean would take in other clients' samples, and padding
            raise UserError(
                f"a phase's loss must have a value for each sample, shape [clients, samples] = "
                f"{list(feed.share.shape)}, and has {list(losses.shape)}; do not average it"
            )
        self.runtime.backward(losses, feed.share)
        if self.phase.record_features:
            self.seen.append((feed, batch.features.detach()))
        gradient, parameters.grad = parameters.grad, None
        assert gradient is not None
        return gradient

    def _constants(self) -> dict[str, Tensor]:
        """What the fixed part makes of each sample, computed once. Augmented images differ every epoch."""
        names = (
            [] if self.phase.augment or self.phase.steps else self.network.constant_vectors(self.phase.part)
        )
        if not names:
            return {}
        with self.runtime.autocast():
            values = sweep(self.runtime, self.network, self.weights, self.clients.samples, names)
        return dict(zip(names, values, strict=True))

    def _coordinates(self, purpose: str, member: int, epoch: int) -> tuple[int, str, int, int, int, int]:
        clients = self.clients
        client = int(clients.ids[member])
        return self.runtime.seed, f"{clients.purpose} {purpose}", clients.round, client, self.part_key, epoch

    def _order(self, member: int, epoch: int) -> np.ndarray:
        size = self.clients.sizes[member]
        if self.phase.probe:
            return self.starts[member] + np.arange(size)
        if self.phase.augment:
            generator = stream(*self._coordinates("augmentation", member, epoch))
            self._augmentations[member, epoch] = self.runtime.images.draw_augmentations(generator, size)
        return self.starts[member] + stream(*self._coordinates("batches", member, epoch)).permutation(size)

    def _blocks(self) -> Iterator[list[Block]]:
        phase, sizes = self.phase, self.clients.sizes
        if phase.steps:
            yield counted_blocks(sizes, phase.batch_size, phase.steps * phase.batches_per_step, self._order)
        else:
            for epoch in range(phase.epochs):
                yield epoch_blocks(sizes, phase.batch_size, epoch, self._order)

    def _rates(self, blocks: list[Block]) -> np.ndarray:
        phase = self.phase
        index = np.concatenate([block.index for block in blocks]) // phase.batches_per_step
        if not phase.scheduled or self.clients.purpose != "training":
            return np.full(len(index), phase.lr)
        members = np.concatenate([np.arange(len(block.index)) for block in blocks])
        steps = phase.epochs * batch_count(self.clients.sizes, phase.batch_size)[members]
        steps = np.full(len(index), phase.steps) if phase.steps else steps
        return phase.lr * rate_factors(self.runtime.train, self.clients.round, index, steps)

    def _feeds(self, blocks: list[Block]) -> list[Feed]:
        images = self.runtime.images
        samples = np.concatenate([block.samples.ravel() for block in blocks])
        rows = self.store_rows[samples]
        counts = np.concatenate([block.counts for block in blocks])
        slots = np.concatenate([np.full(*block.samples.shape) for block in blocks])
        slot = np.arange(len(samples)) - np.repeat(np.cumsum(slots) - slots, slots)
        share = (slot < np.repeat(counts, slots)) / np.repeat(counts, slots)

        shapes = itertools.groupby(block.samples.shape for block in blocks)
        runs = [(shape, len(list(alike))) for shape, alike in shapes]

        def by_block(values: np.ndarray, device: torch.device = images.device) -> list[Tensor]:
            flat = torch.from_numpy(values).to(device, non_blocking=True)
            pieces: list[Tensor] = []
            # A call for each run of equal shapes, since a call for each block shows in short steps.
            for shape, count in runs:
                size = count * math.prod(shape)
                pieces += flat[:size].view(count, *shape, *values.shape[1:]).unbind()
                flat = flat[size:]
            return pieces

        rates = torch.from_numpy(self._rates(blocks).astype(np.float32)[:, None]).to(
            images.device, non_blocking=True
        )
        columns = (
            by_block(samples),
            by_block(rows, images.pixels.device),
            by_block(images.labels[rows]),
            by_block(share.astype(np.float32)),
            rates.split([len(block.counts) for block in blocks]),
            by_block(self._draws(blocks)) if self.phase.augment else [None] * len(blocks),
            [bool(block.counts.min() < block.samples.shape[1]) for block in blocks],
            blocks,
        )
        return [Feed(*fields) for fields in zip(*columns, strict=True)]

    def _draws(self, blocks: list[Block]) -> np.ndarray:
        return np.concatenate(
            [
                self._augmentations[member, epoch][samples - self.starts[member]]
                for block in blocks
                for member, (samples, epoch) in enumerate(zip(block.samples, block.epochs, strict=True))
            ]
        )

    def recorded(self) -> Features | None:
        if not self.seen:
            return None
        feeds = [feed for feed, _ in self.seen]
        samples = torch.cat([feed.samples.flatten() for feed in feeds])
        epochs = np.concatenate([np.repeat(feed.block.epochs, feed.labels.shape[1]) for feed in feeds])
        features = Features(
            torch.cat([values.flatten(0, 1) for _, values in self.seen]),
            torch.cat([feed.labels.flatten() for feed in feeds]),
            self.clients.members()[samples],
            torch.from_numpy(epochs).to(samples.device),
            len(self.clients),
        )
        return features.where(torch.cat([feed.share.flatten() for feed in feeds]) > 0)
