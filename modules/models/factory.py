"""Builds a built-in or a user's model by name."""

from __future__ import annotations

from typing import TYPE_CHECKING

import torch
from torch import nn

from fedloom.errors import UserError
from fedloom.plugins import load_object, model_path

if TYPE_CHECKING:
    from fedloom.data.store import DatasetInfo


def build_model(name: str, norm: str, data: DatasetInfo) -> nn.Module:
    classes = len(data.classes)
    factory = load_object(model_path(name))
    try:
        model = factory(channels=data.channels, size=data.size, classes=classes, norm=norm)
    except TypeError as error:
        raise UserError(f"model {name} must take channels, size, classes and norm: {error}") from error
    if not isinstance(model, nn.Module):
        raise UserError(f"model {name} must return a torch.nn.Module, not {type(model).__name__}")
    images = torch.zeros(2, data.channels, data.size, data.size)
    called: list[nn.Module] = []
    linear = [layer for layer in model.modules() if isinstance(layer, nn.Linear)]
    hooks = [layer.register_forward_pre_hook(lambda layer, _: called.append(layer)) for layer in linear]
    try:
        with torch.no_grad():
            shape = getattr(model.eval()(images), "shape", None)
    except RuntimeError as error:
        raise UserError(f"model {name} fails on images of shape {list(images.shape)}: {error}") from error
    for hook in hooks:
        hook.remove()
    if called:
        vars(called[-1])["runs_last"] = True
    if shape != (2, classes):
        raise UserError(f"model {name} must return logits of shape [images, {classes}], but returns {shape}")
    if any(getattr(layer, "momentum", 0) is None for layer in model.modules()):
        raise UserError(f"model {name}: give BatchNorm a momentum; clients do not keep its batch counter")
    return model
