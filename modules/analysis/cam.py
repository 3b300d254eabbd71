"""Grad-CAM maps of a client's model (Selvaraju et al., ICCV 2017)."""

import copy
import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
import torch
from pytorch_grad_cam import GradCAM
from pytorch_grad_cam.utils.model_targets import ClassifierOutputTarget
from torch import Tensor, nn

from fedloom.models.supervised import Supervised


@dataclass(frozen=True)
class Maps:
    layer: str
    heat: np.ndarray  # [images, size, size], each scaled to 0..1


class CentredGradCAM(GradCAM):
    """Unpadded convolutions see from the image's inner part; stretched over all of it, a map is displaced."""

    def get_target_width_height(self, input_tensor: Tensor) -> tuple[int, int]:
        height, width = self.activations_and_grads.activations[0].shape[-2:]
        stride = 2 ** int(math.log2(max(1, input_tensor.shape[-1] // max(height, width))))
        return min(width * stride, input_tensor.shape[-1]), min(height * stride, input_tensor.shape[-2])

    def whole_image(self, images: Tensor, targets: list[ClassifierOutputTarget]) -> np.ndarray:
        heat = self(images, targets)
        margins = np.subtract(images.shape[-2:], heat.shape[1:])
        return np.pad(
            heat, [(0, 0), *((margin // 2, margin - margin // 2) for margin in margins)], "linear_ramp"
        )


def _branches(model: nn.Module) -> dict[str, nn.Module]:
    pairs = [module for module in model.modules() if isinstance(module, Supervised)]
    return pairs[0].branches() if pairs else {"model": model}


def target_layer(model: nn.Module, branch: nn.Module, images: Tensor) -> nn.Module | None:
    """The output of the branch's last convolution that has spatial size, after its activation."""
    calls: list[tuple[nn.Module, tuple[int, ...]]] = []

    def note(layer: nn.Module, inputs: object, output: object) -> None:
        if isinstance(output, Tensor) and output.dim() == 4 and output[0, 0].numel() > 1:
            calls.append((layer, tuple(output.shape)))

    hooks = [layer.register_forward_hook(note) for layer in branch.modules()]
    with torch.no_grad():
        model(images[:1])
    for hook in hooks:
        hook.remove()
    uses = Counter(layer for layer, _ in calls)
    convolutions = [k for k, (layer, _) in enumerate(calls) if isinstance(layer, nn.Conv2d)]
    after = calls[convolutions[-1] :] if convolutions else []
    candidates = [layer for layer, shape in after if shape == after[0][1] and uses[layer] == 1]
    return candidates[-1] if candidates else None


@torch.inference_mode(False)
@torch.enable_grad()
def class_maps(model: nn.Module, images: Tensor, labels: Tensor) -> dict[str, Maps]:
    """A map of each image's true class, for each branch that has a convolution. `model` is left as it is."""
    model = copy.deepcopy(model).eval().requires_grad_(False)
    images = images.clone().requires_grad_()  # frozen weights alone would record no graph
    names = {layer: name.removeprefix("network.") for name, layer in model.named_modules()}
    targets = [ClassifierOutputTarget(label) for label in labels.tolist()]
    maps = {}
    for title, branch in _branches(model).items():
        if (layer := target_layer(model, branch, images)) is not None:
            # Not used as a context manager, which would swallow an IndexError.
            method = CentredGradCAM(model, [layer])
            maps[title] = Maps(names[layer], method.whole_image(images, targets))
            method.activations_and_grads.release()
    return maps
