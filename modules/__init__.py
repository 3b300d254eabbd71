"""A workbench for personalized federated learning. These names are all that users' own code needs."""

import importlib
from typing import Any

# Imported on first use, so that commands which do not train do not load torch.
EXPORTS = {
    "load_client_model": "fedloom.federation.saved",
    "Method": "fedloom.methods.base",
    "MethodSettings": "fedloom.settings.methods",
    "Clients": "fedloom.federation.clients",
    "Phase": "fedloom.federation.phase",
    "Batch": "fedloom.federation.phase",
    "cross_entropy": "fedloom.federation.phase",
    "Upload": "fedloom.federation.messages",
    "Round": "fedloom.federation.messages",
    "Traffic": "fedloom.federation.messages",
    "State": "fedloom.federation.state",
    "UserError": "fedloom.errors",
}
__all__ = list(EXPORTS)


def __getattr__(name: str) -> Any:
    if name not in EXPORTS:
        raise AttributeError(f"module 'fedloom' has no attribute '{name}'")
    return getattr(importlib.import_module(EXPORTS[name]), name)
