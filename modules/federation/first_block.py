"""A narrow first convolution with its normalisation and 2x2 max-pooling, as one CPU operation.

With 6 channels a convolution fills 6 of a vector's 16 lanes, and pooling and normalisation run unvectorised.
So the neighbours that a pooling window compares are computed as extra channels of a strided convolution,
and everything after it works on whole rows. Pooling comes before normalisation, which is the same thing
once each channel takes the sign of its scale, and which leaves a quarter of the values to normalise.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from fedloom.federation.layers import Kernel, Pass, batch_shares, update_running_statistics

LANES = 16
Norm = nn.BatchNorm2d | nn.GroupNorm


def _pairs(values: Tensor, of_rows: bool) -> tuple[Tensor, ...]:
    """Of [samples, rows, row length]: every two rows, or every two neighbours in a row."""
    return values.unflatten(1, (-1, 2)).unbind(2) if of_rows else values.unflatten(2, (-1, 2)).unbind(3)


class PooledRows(torch.autograd.Function):
    """The maximum of each window and, on request, each column's sum and sum of squares."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, two_rows: bool, with_sums: bool) -> tuple[Tensor, ...]:
        ctx.stages, values, first_wins = (two_rows, False), rows, []
        for of_rows in ctx.stages:
            first, second = _pairs(values, of_rows)
            values = torch.maximum(first, second)
            if ctx.needs_input_grad[0]:
                # As floats, and compared only where contiguous: other comparisons are not vectorised.
                first_wins.append(
                    torch.ge(first, second, out=torch.empty_like(values))
                    if of_rows
                    else (first - second).ge_(0)
                )
        ctx.save_for_backward(*first_wins, *[rows] * with_sums)
        return (values, rows.sum(1), rows.square().sum(1)) if with_sums else (values,)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, *by_sums: Tensor) -> tuple[Tensor, None, None]:
        saved = ctx.saved_tensors
        for of_rows, first_wins in zip(ctx.stages[::-1], saved[1::-1], strict=True):
            count, height, length = gradient.shape
            wider = gradient.new_empty(count, height * (1 + of_rows), length * (2 - of_rows))
            first, second = _pairs(wider, of_rows)
            torch.mul(gradient, first_wins, out=first)
            torch.sub(gradient, first, out=second)
            gradient = wider
        if by_sums:
            gradient.add_(by_sums[0][:, None]).addcmul_(saved[2], by_sums[1][:, None], value=2)
        return gradient, None, None


def fold_height(convolution: nn.Conv2d) -> int:
    """How many output rows to compute together, each with two columns; 0 if folding saves nothing."""
    height, breadth = convolution.kernel_size

    def cost(rows: int, columns: int) -> float:
        vectors = -(-convolution.out_channels * rows * columns // LANES)
        return vectors * (height + rows - 1) * (breadth + columns - 1) / (rows * columns)

    return min((cost(1, 1), 0), (cost(1, 2), 1), (cost(2, 2), 2))[1]


def can_fuse(
    convolution: nn.Module | None, norm: nn.Module | None, pool: nn.Module | None, side: Sequence[int]
) -> bool:
    return (
        type(convolution) is nn.Conv2d
        and (convolution.stride, convolution.dilation, convolution.groups) == ((1, 1), (1, 1), 1)
        and not isinstance(convolution.padding, str)
        and fold_height(convolution) > 0
        and (norm is None or (type(norm) in (nn.BatchNorm2d, nn.GroupNorm) and bool(norm.affine)))
        and type(pool) is nn.MaxPool2d
        and (pool.kernel_size, pool.stride, pool.padding, pool.dilation)
        in ((2, 2, 0, 1), ((2, 2), (2, 2), 0, 1))
        and all(length % 2 == 0 for length in side)
    )


class FirstBlock:
    def __init__(
        self, convolution: nn.Conv2d, norm: Norm | None, names: Sequence[str], unfused: Sequence[Kernel]
    ) -> None:
        self.convolution, self.norm, self.unfused = convolution, norm, unfused
        self.convolution_name, self.norm_name = names[0], names[1]
        self.height = fold_height(convolution)
        # A 0/1 matrix that places a filter at each of the folded positions, channels last.
        units = torch.eye(convolution.weight[0].numel()).view(-1, *convolution.weight.shape[1:])
        shifts = [
            (left, 1 - left, top, self.height - 1 - top) for top in range(self.height) for left in (0, 1)
        ]
        placed = torch.stack([functional.pad(units, shift).permute(0, 2, 3, 1) for shift in shifts], dim=1)
        self.placement, self.filter_shape = placed.flatten(1), placed.shape[2:]

    def __call__(self, run: Pass, images: Tensor) -> Tensor:
        if images.device.type != "cpu":
            for kernel in self.unfused:
                images = kernel(run, images)
            return images
        filters = run.weights[f"{self.convolution_name}.weight"].reshape(-1, len(self.placement))
        channels = len(filters)
        bias = run.weights.get(f"{self.convolution_name}.bias", filters.new_zeros(channels)).flatten()
        if self.norm is None:
            (pooled,) = self._pooled(run, images, filters, with_sums=False)
            pooled = pooled + bias.repeat(pooled.shape[2] // channels)
        else:
            pooled = self._pooled_and_normalised(self.norm, run, images, filters, bias)
        return pooled.unflatten(2, (-1, channels)).permute(0, 3, 1, 2)

    def _pooled(self, run: Pass, images: Tensor, filters: Tensor, with_sums: bool) -> tuple[Tensor, ...]:
        folded = (filters @ self.placement).view(-1, *self.filter_shape).permute(0, 3, 1, 2)
        maps = functional.conv2d(
            images, folded, None, (self.height, 2), self.convolution.padding, 1, run.width
        )
        return PooledRows.apply(maps.permute(0, 2, 3, 1).flatten(2).float(), self.height == 1, with_sums)

    def _pooled_and_normalised(
        self, norm: Norm, run: Pass, images: Tensor, filters: Tensor, bias: Tensor
    ) -> Tensor:
        def own(key: str) -> Tensor:
            return run.weights[f"{self.norm_name}.{key}"].flatten()

        gain, channels = own("weight"), len(filters)
        sign = torch.ones(channels).copysign_(gain.detach())
        measured = isinstance(norm, nn.GroupNorm) or f"{self.norm_name}.running_mean" in run.trained
        pooled, *sums = self._pooled(run, images, filters * sign[:, None], measured)
        count, height, columns = len(pooled), pooled.shape[1], pooled.shape[2] // channels
        if measured:
            values = 4 * height * columns
            first, second = (
                total.view(count, columns, channels, -1).sum(1).sum(2) / values for total in sums
            )
            mean, variance = self._statistics(
                run, torch.addcmul(bias, first, sign), second - first.square(), values
            )
        else:
            mean, variance = own("running_mean")[None], own("running_var")[None]
        scale = gain * (variance + norm.eps).rsqrt()
        shift = torch.addcmul(own("bias"), scale, bias - mean)
        return torch.addcmul(
            shift.repeat(1, columns)[:, None], pooled, (scale * sign).repeat(1, columns)[:, None]
        )

    def _statistics(self, run: Pass, means: Tensor, variances: Tensor, values: int) -> tuple[Tensor, Tensor]:
        """The normalisation's mean and variance, from each sample's [samples, channels]."""
        variances = variances.clamp(min=0)
        if isinstance(self.norm, nn.GroupNorm):
            means, variances = (
                own.unflatten(1, (self.norm.num_groups * run.width, -1)) for own in (means, variances)
            )
            mean = means.mean(2, keepdim=True).expand_as(means)
            variance = (variances + (means - mean).square()).mean(2, keepdim=True).expand_as(means)
            return mean.flatten(1), variance.flatten(1)
        assert isinstance(self.norm, nn.BatchNorm2d)
        share = batch_shares(run, len(means), means.shape[1], means.device)
        mean = (means * share).sum(0)
        variance = ((variances + (means - mean).square()) * share).sum(0)
        update_running_statistics(self.norm, self.norm_name, run, mean, variance, values / share[0])
        return mean[None], variance[None]
