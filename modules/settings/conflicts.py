"""Rules that span several keys, or several runs."""

from fedloom.settings.base import Section
from fedloom.settings.data import DataSettings, data_conflicts, effective_partition
from fedloom.settings.graphs import graph_conflicts
from fedloom.settings.methods import FedSimSupSettings, GossipSettings, PersonalPhaseSettings
from fedloom.settings.study import RunSettings


def run_conflicts(data: DataSettings, run: RunSettings) -> list[str]:
    faults = data_conflicts(data, run.partition)
    partition, method = run.partition, run.method
    if run.train.select_round == "validation" and not partition.validation_fraction:
        faults.append("train.select_round: `validation` needs partition.validation_fraction above 0")
    if isinstance(method, GossipSettings) and partition.clients:
        faults += graph_conflicts(method, partition.clients - partition.unseen_clients)
    if method.name == "fedbn" and run.model.norm == "none":
        faults.append("model.norm: fedbn keeps normalisation layers personal, so it needs `batch` or `group`")
    if (
        isinstance(method, FedSimSupSettings)
        and method.architecture == "serial"
        and "none" in method.supervisor
    ):
        faults.append("method.supervisor: `architecture: serial` needs a supervisor to size its head")
    return faults


def _with_defaults(section: Section, keys: list[str]) -> Section:
    return section.model_copy(update={key: type(section).model_fields[key].default for key in keys})


def effective(run: RunSettings) -> RunSettings:
    """Keys that this run does not read go back to their defaults.

    Editing them then reruns nothing, and they do not make two runs look different in the report.
    """
    train, method = run.train, run.method
    unread_train = {
        "lr_decay": train.lr_schedule != "exponential",
        "participation": isinstance(method, GossipSettings),
        "epochs": train.steps is not None or method.name == "perfedavg",
    }
    unread_method = {
        "neighbours": isinstance(method, GossipSettings) and method.topology not in ("regular", "random"),
        "personal_epochs": isinstance(method, PersonalPhaseSettings) and method.personal_steps is not None,
    }
    return run.model_copy(
        update={
            "partition": effective_partition(run.partition),
            "train": _with_defaults(train, [key for key, unread in unread_train.items() if unread]),
            "method": _with_defaults(method, [key for key, unread in unread_method.items() if unread]),
        }
    )


def idle_ablations(written: dict[str, RunSettings], read: dict[str, RunSettings]) -> list[str]:
    """Runs that differ only in unread keys, which the report would show as having no effect."""
    faults = []
    first_of: dict[str, str] = {}
    for name, run in read.items():
        other = first_of.setdefault(run.model_dump_json(exclude={"paper"}), name)
        if other == name:
            continue
        own, theirs = (written[each].model_dump(exclude={"paper"}) for each in (name, other))
        if keys := [
            f"{part}.{key}" for part in own for key in own[part] if own[part][key] != theirs[part][key]
        ]:
            faults.append(
                f"runs.{name}: would repeat the run {other}, since their other settings leave "
                f"{' and '.join(keys)} unread"
            )
    return faults
