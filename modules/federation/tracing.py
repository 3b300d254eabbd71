"""Derives a model's stacked form from its ordinary forward pass."""

import copy
import operator
from dataclasses import dataclass

import torch
from torch import Tensor, fx, nn
from torch.nn import functional

from fedloom.federation import layers
from fedloom.federation.operations import IMAGES, Operation, pool_before_relu
from fedloom.models.parts import head_name, is_within, tensors_of

RELU = (torch.relu, functional.relu, "relu")
POOLING = (functional.max_pool2d, functional.avg_pool2d, functional.adaptive_avg_pool2d)


class NotStackableError(Exception):
    pass


@dataclass(frozen=True)
class Trace:
    operations: list[Operation]
    logits: str
    features: str


def trace(model: nn.Module, image_shape: tuple[int, int, int]) -> Trace:
    model = copy.deepcopy(model).eval()
    try:
        traced = fx.symbolic_trace(model)
        # A forward pass that asks for the mode would be frozen into one of the two.
        if fx.symbolic_trace(copy.deepcopy(model).train()).code != traced.code:
            raise NotStackableError("it computes differently in training")
    except Exception as error:  # tracing runs the user's code on stand-ins, which can fail in any way
        raise NotStackableError(str(error)) from error
    if len(traced.graph.find_nodes(op="placeholder")) != 1:
        raise NotStackableError("its forward pass takes more than the images")
    if any(layer._forward_hooks or layer._forward_pre_hooks for layer in model.modules()):
        raise NotStackableError("it has forward hooks")
    if len(dict(model.named_parameters(remove_duplicate=False))) > len(dict(model.named_parameters())):
        raise NotStackableError("it has tied weights")
    return _Translator(traced, model).translate(image_shape)


class _Translator:
    def __init__(self, traced: fx.GraphModule, model: nn.Module) -> None:
        self.traced, self.model = traced, model
        self.tensor_names = list(tensors_of(model))
        self.examples = fx.Interpreter(traced, garbage_collect_values=False)

    def translate(self, image_shape: tuple[int, int, int]) -> Trace:
        with torch.no_grad():
            self.examples.run(torch.zeros(2, *image_shape))
        first, *nodes, last = self.traced.graph.nodes
        names = {first: IMAGES}
        operations, features = [], None
        for node in nodes:
            if not isinstance(self.examples.env[node], Tensor):
                continue  # arithmetic on shapes, which only a flattening may read
            layer = self.model.get_submodule(node.target) if node.op == "call_module" else None
            inputs = [argument for argument in node.args if self.is_tensor(argument)]
            if not inputs or any(map(self.is_tensor, node.kwargs.values())):
                raise NotStackableError(f"it uses {node.target}")
            if type(layer) is nn.Identity:
                names[node] = names[inputs[0]]
                continue
            names[node] = node.name
            tensors = [
                name for name in self.tensor_names if layer is not None and is_within(name, node.target)
            ]
            sources = tuple(names[source] for source in inputs)
            kernel = self.kernel(node, layer, inputs)
            operations.append(
                Operation(
                    node.name, sources, kernel, tuple(tensors), self.shape(node), layer, str(node.target)
                )
            )
            if layer is not None and node.target == head_name(self.model):
                features = sources[0]
        logits = names[last.args[0]]
        pool_before_relu(operations)
        return Trace(operations, logits, features or logits)

    def is_tensor(self, argument: object) -> bool:
        return isinstance(argument, fx.Node) and isinstance(self.examples.env[argument], Tensor)

    def shape(self, node: fx.Node) -> tuple[int, ...]:
        return tuple(self.examples.env[node].shape[1:])

    def kernel(self, node: fx.Node, layer: nn.Module | None, inputs: list[fx.Node]) -> layers.Kernel:
        before, after = self.examples.env[inputs[0]], self.examples.env[node]
        options = node.args[1:]
        kernel = None
        if (getattr(layer, "inplace", False) or node.kwargs.get("inplace")) and len(inputs[0].users) > 1:
            pass  # changed in place while something else reads it
        elif layer is not None:
            kernel = layers.stacked_layer(layer, str(node.target), before.dim())
        elif node.target in RELU:
            kernel = layers.unchanged(torch.relu)
        elif node.target in POOLING and node.all_input_nodes == inputs:
            kernel = layers.unchanged(lambda maps: node.target(maps, *options, **node.kwargs))  # type: ignore[operator]
        elif node.target in (torch.flatten, "flatten", "view", "reshape") and after.shape == (
            2,
            before[0].numel(),
        ):
            kernel = layers.flatten
        elif (
            node.target is operator.add
            and [self.shape(source) for source in inputs] == [self.shape(node)] * 2
        ):
            kernel = layers.add
        if getattr(layer, "inplace", False) and layer is not None:
            layer.inplace = False  # type: ignore[assignment]  # a kept value may be read again
        if kernel is None:
            raise NotStackableError(f"it uses {type(layer).__name__ if layer is not None else node.target}")
        return kernel
