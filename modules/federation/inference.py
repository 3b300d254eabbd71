"""Passes over clients' samples without gradients, in evaluation mode."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from fedloom.federation.batching import padded
from fedloom.federation.layers import Pass
from fedloom.federation.network import Network
from fedloom.federation.operations import IMAGES
from fedloom.federation.runtime import Runtime
from fedloom.federation.state import Weights

# Activations of one pass, in floats. On a CPU they should stay in cache; a GPU needs large kernels.
PASS_FLOATS = {"cpu": 3e6, "cuda": 5e8}


@torch.no_grad()
def sweep(
    runtime: Runtime,
    network: Network,
    weights: Weights,
    samples: Sequence[np.ndarray],
    outputs: Sequence[str],
    reduce: Callable[..., list[Tensor]] | None = None,
) -> list[Tensor]:
    """The `outputs` of every sample, client after client. `samples` holds store rows, longest first.

    `reduce(labels, *outputs)` shrinks each pass's values, so that all logits are never held at once.
    """
    images = runtime.images
    route = network.route(outputs)
    sizes = np.array([len(own) for own in samples])
    starts = np.cumsum(sizes) - sizes
    all_rows = np.concatenate(samples)
    budget = PASS_FLOATS[images.device.type] / network.activations / len(samples)
    chunk = int(np.clip(budget // 16 * 16, 32, 4096 if network.stackable else 128))
    # Matrix products take any strides, so a linear layer that the clients share stays one copy.
    weights = weights | {
        name: weights[name].contiguous() for name in network.tensors if weights[name].dim() != 3
    }
    results: list[Tensor] = []
    for done in range(0, sizes[0], chunk):
        runtime.stop_if_cancelled()
        width = int((sizes > done).sum())
        ranges = zip(starts[:width], sizes[:width], strict=True)
        slots, counts = padded([start + np.arange(done, min(done + chunk, size)) for start, size in ranges])
        rows = all_rows[slots]
        places = torch.from_numpy(rows).to(images.pixels.device, non_blocking=True)
        inputs = {IMAGES: images.stacked(places, samples_last=network.samples_last)}
        narrowed = {name: weights[name][:width] for name in network.tensors}
        values = network.run(route, inputs, Pass(width, narrowed))
        if reduce:
            values = reduce(
                torch.from_numpy(images.labels[rows]).to(images.device, non_blocking=True), *values
            )
        results = results or [value.new_empty(len(all_rows), *value.shape[2:]) for value in values]
        real = np.flatnonzero(np.arange(slots.shape[1]) < counts[:, None])
        taken, targets = torch.from_numpy(np.stack([real, slots.ravel()[real]])).to(
            images.device, non_blocking=True
        )
        for result, value in zip(results, values, strict=True):
            result.index_copy_(0, targets, value.flatten(0, 1).index_select(0, taken))
    return results
