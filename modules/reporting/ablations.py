"""Finds the runs that differ in one setting, and lays their groups out in grids."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from fedloom.reporting.markup import Table
from fedloom.reporting.store import as_text, flatten

METHOD = "method.name"
GRID_ROWS, GRID_COLUMNS = 4, 5

# A choice brings its own keys with it: `iid` against `dirichlet` at any alpha is one difference.
OWN_KEYS = {
    METHOD: ("method.", "stability."),  # a twin does not change the run beside it
    "method.topology": ("method.neighbours", "method.edges"),
    "method.personal_steps": ("method.personal_epochs",),
    "partition.scheme": ("partition.alpha", "partition.classes_per_client"),
    "train.lr_schedule": ("train.lr_decay",),
    "train.steps": ("train.epochs",),
}
# A graph is to a gossip method what participation is to one with a server.
SHARED_COLUMN = {"method.topology": "train.participation"}
FIRST_COLUMNS = ("train.epochs", "train.lr", "train.participation", "partition.clients")

Item = TypeVar("Item")


@dataclass(frozen=True)
class Ablation:
    factor: str
    levels: dict[str, Any]  # run to its value of the factor
    fixed: dict[str, str]  # the settings that the runs share
    unusual: tuple[str, ...] = ()  # those of them that tell this group from others of its kind

    @property
    def method(self) -> str:
        return self.fixed.get(METHOD, "")

    @property
    def context(self) -> str:
        return ", ".join(f"{key} {self.fixed[key]}" for key in self.unusual)

    @property
    def labels(self) -> dict[str, str]:
        texts = {run: run if self.factor == METHOD else as_text(level) for run, level in self.levels.items()}
        uses = Counter(texts.values())
        return {run: text if uses[text] == 1 else f"{text} ({run})" for run, text in texts.items()}

    @property
    def is_numeric(self) -> bool:
        return all(type(level) in (int, float) for level in self.levels.values())


Grid = list[list[Ablation | None]]


def chunks(items: Sequence[Item], length: int) -> list[Sequence[Item]]:
    return [items[start : start + length] for start in range(0, len(items), length)]


def find_ablations(settings: dict[str, dict[str, Any]]) -> list[Ablation]:
    """`settings` gives each run's training settings. Runs are grouped by hashing, never pair by pair."""
    values = {run: flatten(sections) for run, sections in settings.items()}
    texts = {run: {key: as_text(value) for key, value in own.items()} for run, own in values.items()}
    levels_used = Counter(
        key for key, _ in dict.fromkeys(item for own in texts.values() for item in own.items())
    )
    groups: dict[tuple[str, tuple[tuple[str, str], ...]], list[str]] = defaultdict(list)
    for run, own in texts.items():
        for factor in (key for key in own if levels_used[key] > 1):
            free = OWN_KEYS.get(factor, ())
            fixed = (item for item in own.items() if item[0] != factor and not item[0].startswith(free))
            groups[factor, tuple(sorted(fixed))].append(run)

    kinds: dict[tuple[str, str], list[Ablation]] = defaultdict(list)
    for (factor, shared), runs in groups.items():
        if len({texts[run][factor] for run in runs}) > 1:
            ablation = Ablation(factor, {run: values[run][factor] for run in runs}, dict(shared))
            kinds[ablation.method, factor].append(ablation)
    return [ablation for kind in kinds.values() for ablation in _told_apart(kind)]


def _told_apart(kind: list[Ablation]) -> list[Ablation]:
    """Sorts numeric levels, and names the settings in which groups of one method and factor differ."""
    differing = {key for group in kind for key, text in group.fixed.items() if kind[0].fixed.get(key) != text}
    return [
        Ablation(
            group.factor,
            dict(sorted(group.levels.items(), key=lambda item: item[1]))
            if group.is_numeric
            else group.levels,
            group.fixed,
            tuple(key for key in group.fixed if key in differing),
        )
        for group in kind
    ]


def arrange(ablations: list[Ablation]) -> list[Grid]:
    """A row a method and a column a factor. More groups of one method and factor take more rows."""
    rows_by_method: dict[str, list[dict[str, Ablation]]] = defaultdict(list)
    filled: Counter[tuple[str, str]] = Counter()
    for ablation in ablations:
        column, own_rows = (
            SHARED_COLUMN.get(ablation.factor, ablation.factor),
            rows_by_method[ablation.method],
        )
        if filled[ablation.method, column] == len(own_rows):
            own_rows.append({})
        own_rows[filled[ablation.method, column]][column] = ablation
        filled[ablation.method, column] += 1

    grids: list[Grid] = []
    for rows in chunks([row for own_rows in rows_by_method.values() for row in own_rows], GRID_ROWS):
        used = [column for row in rows for column in row]
        ordered = [column for column in dict.fromkeys([*FIRST_COLUMNS, *used]) if column in used]
        grids += [
            [[row.get(column) for column in columns] for row in rows if not row.keys().isdisjoint(columns)]
            for columns in chunks(ordered, GRID_COLUMNS)
        ]
    return grids


def ablation_table(ablations: list[Ablation]) -> Table:
    rows = [
        [
            ablation.factor,
            ablation.method,
            ablation.context,
            "; ".join(f"{run}: {as_text(level)}" for run, level in ablation.levels.items()),
        ]
        for ablation in ablations
    ]
    return Table("All groups", ["Setting", "Method", "At", "Runs and their values"], rows, text_columns=4)
