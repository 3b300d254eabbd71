"""SGD for a stack of clients."""

import torch
from torch import Tensor

from fedloom.federation.phase import Phase, cross_entropy
from fedloom.federation.state import Weights


def _side_by_side(tensors: list[Tensor]) -> Tensor:
    """Filters lie channels last, like the maps, or every step would transpose them and their gradient."""
    laid_out = (rows.permute(0, 1, 3, 4, 2) if rows.dim() == 5 else rows for rows in tensors)
    return torch.cat([rows.reshape(len(rows), -1) for rows in laid_out], dim=1)


def _shaped(column: Tensor, shape: torch.Size) -> Tensor:
    if len(shape) == 4:
        return column.view(-1, shape[0], *shape[2:], shape[1]).permute(0, 1, 4, 2, 3)
    return column if len(shape) == 1 else column.view(-1, *shape)


class StackedSGD:
    """torch.optim.SGD after clip_grad_norm_, with a row, a rate and a clipping norm for each client.

    The trained parameters lie side by side in one matrix, so a step is a few operations on any model.
    """

    def __init__(self, phase: Phase, weights: Weights, names: list[str]) -> None:
        self.phase = phase
        self.shapes = {name: weights[name].shape[1:] for name in names}
        self.counts = [shape.numel() for shape in self.shapes.values()]
        self.parameters = _side_by_side([weights[name] for name in names])
        self.velocity = torch.zeros_like(self.parameters) if phase.momentum else None
        self._views: dict[int, tuple[Tensor, Weights]] = {}
        if phase.pull:
            self.anchor = _side_by_side([phase.anchor[name].expand_as(weights[name]) for name in names])

    def named(self, parameters: Tensor) -> Weights:
        columns = parameters.split_with_sizes(self.counts, dim=1)
        return {
            name: _shaped(column, shape)
            for (name, shape), column in zip(self.shapes.items(), columns, strict=True)
        }

    def differentiable(self, point: Tensor) -> tuple[Tensor, Weights]:
        """A leaf on the memory of `point`, and its named views.

        Those of our own rows serve every step of a width, which saves many small torch calls.
        `data` hides the steps from autograd, which would otherwise refuse the old views. A method's own
        loss gets fresh ones, since it may attach hooks to them.
        """
        reused = self.phase.loss is cross_entropy and point.data_ptr() == self.parameters.data_ptr()
        kept = self._views if reused else {}
        if len(point) not in kept:
            leaf = point.data.requires_grad_()
            kept[len(point)] = leaf, self.named(leaf)
        return kept[len(point)]

    def step(self, gradient: Tensor, rates: Tensor) -> None:
        """Moves the first `len(gradient)` clients, and overwrites `gradient`."""
        phase, width = self.phase, len(gradient)
        parameters = self.parameters[:width]
        if phase.pull:
            gradient.add_(parameters - self.anchor[:width], alpha=phase.pull)
        if phase.clip_norm is not None:
            norms = torch.linalg.vector_norm(gradient, dim=1, keepdim=True)
            shrink = (phase.clip_norm / (norms + 1e-6)).clamp_(max=1.0)
            if phase.weight_decay or self.velocity is not None:
                gradient.mul_(shrink)
            else:
                rates = rates * shrink  # saves a pass over the gradient
        if phase.weight_decay:
            gradient.add_(parameters, alpha=phase.weight_decay)
        if self.velocity is not None:
            gradient = self.velocity[:width].mul_(phase.momentum).add_(gradient)
        parameters.addcmul_(gradient, rates, value=-1)
