"""An architecture, ready to run with any clients' weights."""

import copy
import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from fedloom.federation.layers import Pass
from fedloom.federation.operations import IMAGES, Operation
from fedloom.federation.tracing import NotStackableError, trace
from fedloom.models.parts import head_name, is_within, tensors_of


@dataclass(frozen=True)
class Route:
    """The operations that lead from `inputs` to `outputs`."""

    inputs: frozenset[str]
    operations: list[Operation]
    outputs: tuple[str, ...]


class Network:
    """Runs many clients in one kernel."""

    stackable = True
    samples_last = False  # the order in memory in which it reads images fastest

    def __init__(self, model: nn.Module, image_shape: tuple[int, int, int]) -> None:
        traced = trace(model, image_shape)
        self.operations, self.logits, self.features = traced.operations, traced.logits, traced.features
        self.activations = math.prod(image_shape) + sum(math.prod(step.shape) for step in self.operations)
        self.describe(model)
        self._require_same_logits(model, image_shape)

    @torch.no_grad()
    def _require_same_logits(self, model: nn.Module, image_shape: tuple[int, int, int]) -> None:
        """A trace does not show everything, such as a value that is changed in place under another name."""
        images = torch.randn(2, *image_shape, generator=torch.Generator().manual_seed(0))
        weights = {name: tensor.expand(2, *tensor.shape) for name, tensor in self.tensors.items()}
        stacked = images.view(1, -1, *image_shape[1:]).contiguous(memory_format=torch.channels_last)
        (logits,) = self.run(self.route([self.logits]), {IMAGES: stacked}, Pass(2, weights))
        expected = model.eval()(images)
        if (logits[:, 0] - expected).abs().max() > 1e-3 * expected.abs().max():
            raise NotStackableError("its traced form computes something else")

    def compile_for_cpu(self) -> None:
        from fedloom.federation.fusion import fuse_narrow_blocks  # a GPU machine needs no Numba

        self.samples_last = fuse_narrow_blocks(self.operations)

    def describe(self, model: nn.Module) -> None:
        self.tensors = tensors_of(model)
        self.parameters = [name for name, tensor in model.named_parameters() if tensor.requires_grad]
        # Layers that the model's own `train` leaves in evaluation mode, as with a pretrained backbone.
        self.frozen_layers = {name for name, layer in model.train().named_modules() if not layer.training}
        buffers = (name for name, _ in model.eval().named_buffers())
        self.frozen_statistics = {name for name in buffers if name.rpartition(".")[0] in self.frozen_layers}

    def route(self, outputs: Iterable[str], known: Collection[str] = ()) -> Route:
        wanted = tuple(outputs)
        needed, operations = set(wanted), []
        for operation in reversed(self.operations):
            if operation.output in needed and operation.output not in known:
                operations.append(operation)
                needed.remove(operation.output)
                needed.update(operation.inputs)
        return Route(frozenset(needed), operations[::-1], wanted)

    def constant_vectors(self, trained: Collection[str]) -> list[str]:
        """The last values that depend on a sample and on fixed weights alone, so are worth keeping."""
        moving: set[str] = set()
        read = [self.features, self.logits]
        for operation in self.operations:
            if moving.intersection(operation.inputs) or any(name in trained for name in operation.tensors):
                moving.add(operation.output)
                read += operation.inputs
        vectors = [operation.output for operation in self.operations if len(operation.shape) == 1]
        return [name for name in vectors if name in read and name not in moving]

    def run(self, route: Route, values: dict[str, Tensor], run: Pass) -> list[Tensor]:
        for operation in route.operations:
            values[operation.output] = operation.kernel(run, *[values[name] for name in operation.inputs])
        return [values[name] for name in route.outputs]


class OrdinaryNetwork(Network):
    """Runs one client at a time through the module itself, for models with no stacked form.

    It must stay on one thread: the module is shared, and random layers draw from torch's global stream.
    """

    stackable = False

    def __init__(self, model: nn.Module, image_shape: tuple[int, int, int], reason: str) -> None:
        self.reason = reason
        self.logits, self.features = "logits", "features"
        self.activations = math.prod(image_shape)
        self.describe(model)
        self.model = copy.deepcopy(model)
        self.model.get_submodule(head_name(model)).register_forward_pre_hook(self._keep_features)
        self._trained: frozenset[str] | None = None

    def compile_for_cpu(self) -> None:
        pass

    def _keep_features(self, head: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        self._features = inputs[0]

    def route(self, outputs: Iterable[str], known: Collection[str] = ()) -> Route:
        return Route(frozenset([IMAGES]), [], tuple(outputs))

    def constant_vectors(self, trained: Collection[str]) -> list[str]:
        return []

    def run(self, route: Route, values: dict[str, Tensor], run: Pass) -> list[Tensor]:
        images = values[IMAGES].contiguous()
        self._set_modes(run.trained, images.device)
        generators = torch.cuda.default_generators if images.is_cuda else [torch.default_generator]
        generators[images.device.index or 0].manual_seed(run.seed)
        # Contiguous, since the model may use `view` on what they produce.
        weights = {name: run.weights[name][0].contiguous() for name in self.tensors}
        logits = torch.func.functional_call(self.model, weights, (images,))
        return [(logits if name == self.logits else self._features)[None] for name in route.outputs]

    def _set_modes(self, trained: frozenset[str], device: torch.device) -> None:
        """A layer without weights, such as dropout, belongs with the weights before it in its module."""
        if trained == self._trained:
            return
        self._trained = trained
        self.model.to(device)
        training = bool(trained)
        for name, layer in self.model.named_modules():
            if own := [tensor for tensor in self.tensors if not name or is_within(tensor, name)]:
                training = not trained.isdisjoint(own)
            layer.training = training and name not in self.frozen_layers


def prepare(model: nn.Module, image_shape: tuple[int, int, int]) -> Network:
    try:
        return Network(model, image_shape)
    except NotStackableError as reason:
        return OrdinaryNetwork(model, image_shape, str(reason))
