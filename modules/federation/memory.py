"""Refuses a run that cannot fit, before its state is allocated."""

import copy
from pathlib import Path

import psutil

from fedloom.errors import UserError
from fedloom.federation.experiment import Experiment
from fedloom.federation.state import size_in_bytes

GIB = 2**30
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def state_bytes(experiment: Experiment) -> int:
    """The states, and the largest of the copies that a round or an evaluation makes."""
    method = copy.copy(experiment.method)
    method.initial = {name: tensor.to("meta") for name, tensor in method.initial.items()}
    state = method.initial_state()
    personal, shared = size_in_bytes(state.personal.values()), size_in_bytes(state.shared.values())
    federations = len(experiment.methods)
    kept = federations * (2 if method.train.select_round == "validation" else 1)
    in_a_round = personal * len(method.sample(1)) // len(method.sizes)
    adapted = method.part("head") if method.personalizes_only_head else method.whole
    adapted_bytes = method.personalizes * method.members * size_in_bytes(method.initial[n] for n in adapted)
    in_evaluation = (federations + 1) * adapted_bytes
    return kept * (personal + shared) + max(in_a_round, in_evaluation)


def available_bytes() -> int:
    limits = [psutil.virtual_memory().available]
    if CONTAINER_LIMIT.is_file() and (text := CONTAINER_LIMIT.read_text().strip()).isdigit():
        limits.append(int(text) - psutil.Process().memory_info().rss)
    return min(limits)


def require_memory(experiment: Experiment) -> None:
    needed = state_bytes(experiment) * experiment.settings.compute.devices  # every rank holds the state
    if needed > (available := available_bytes()):
        raise UserError(
            f"this run needs about {needed / GIB:.1f} GiB for the weights of its "
            f"{len(experiment.method.sizes):,} clients, and {available / GIB:.1f} GiB are free. Use fewer "
            "partition.clients, a smaller model or personal part, or no stability.perturb"
        )
