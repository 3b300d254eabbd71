"""Names for the parts of a model. A part is a tuple of tensor names, in the model's order."""

from collections.abc import Iterable

from torch import Tensor, nn

from fedloom.errors import UserError
from fedloom.models.norms import NORM_LAYERS

Part = tuple[str, ...]


def tensors_of(model: nn.Module) -> dict[str, Tensor]:
    """Parameters and running statistics. Integer counters cannot be averaged and are left out."""
    named = (*model.named_parameters(), *model.named_buffers())
    return {name: tensor.detach() for name, tensor in named if tensor.is_floating_point()}


def head_name(model: nn.Module) -> str:
    """The linear layer that runs last, which `build_model` has marked."""
    linear = {name: layer for name, layer in model.named_modules() if isinstance(layer, nn.Linear)}
    if not linear:
        raise UserError("model.name: the model needs an nn.Linear layer to serve as its head")
    return next((name for name, layer in linear.items() if hasattr(layer, "runs_last")), list(linear)[-1])


def is_within(name: str, layer: str) -> bool:
    return f"{name}.".startswith(f"{layer}.")


def part_of(model: nn.Module, layers: Iterable[str]) -> Part:
    names = list(tensors_of(model))
    head = "head" if any(is_within(name, "head") for name in names) else head_name(model)
    norms = [name for name, layer in model.named_modules() if isinstance(layer, NORM_LAYERS)]
    aliases = {
        "all": names,
        "head": [name for name in names if is_within(name, head)],
        "extractor": [name for name in names if not is_within(name, head)],
        "norm": [name for name in names if name.rpartition(".")[0] in norms],
    }
    chosen: set[str] = set()
    for layer in layers:
        found = aliases.get(layer, [name for name in names if is_within(name, layer)])
        if not found:
            known = dict.fromkeys([*aliases, *(name.rpartition(".")[0] or name for name in names)])
            raise UserError(
                f"the model has no weights in '{layer}' to keep personal; it has {', '.join(known)}"
            )
        chosen.update(found)
    return tuple(name for name in names if name in chosen)
