"""For methods that compute the head from statistics."""

from torch import nn

from fedloom.errors import UserError
from fedloom.models.parts import head_name


def head_tensors(model: nn.Module, method: str) -> tuple[str, str]:
    """The names of the head's weight and bias."""
    head = head_name(model)
    if model.get_submodule(head).bias is None:
        raise UserError(f"model.name: {method} needs a model whose last linear layer has a bias")
    return f"{head}.weight", f"{head}.bias"
