"""From a store to clients: take the subset, deal it by the scheme, and split each client's share."""

from collections.abc import Callable

import numpy as np

from fedloom.data.dirichlet import deal_dirichlet
from fedloom.data.grouping import members
from fedloom.data.pathological import deal_pathological
from fedloom.data.splits import Partition
from fedloom.data.store import Store
from fedloom.errors import UserError
from fedloom.randomness import stream
from fedloom.settings.data import MAX_CLIENTS, PartitionSettings, partition_conflicts

Report = Callable[[str], None]


def _refuse(faults: list[str]) -> None:
    if faults:
        raise UserError("\n".join(faults))


def _stratified_subset(store: Store, limit: int | None) -> np.ndarray:
    """Each class keeps one image first, then its proportion. A larger limit only adds images."""
    rows = store.content_order()
    if limit is None or limit >= len(rows):
        return rows
    rows = stream(0, "limit").permutation(rows)
    progress_in_class = np.empty(len(rows))
    for positions in members(store.labels[rows], len(store.info.classes)):
        progress_in_class[positions] = np.arange(len(positions)) / max(len(positions), 1)
    return rows[np.argsort(progress_in_class, kind="stable")[:limit]]


def _by_owner(
    store: Store, rows: np.ndarray, settings: PartitionSettings, rng: np.random.Generator, report: Report
) -> list[np.ndarray]:
    if not store.owner_names:
        raise UserError(
            "partition.scheme: `natural` needs an owner for each image, and the data has none; use "
            "client/class folders, or let data.source name a CSV with a client column"
        )
    owned = members(store.owners[rows], len(store.owner_names))
    eligible = [rows[positions] for positions in owned if len(positions) >= settings.min_samples]
    clients = settings.clients or len(eligible)
    if not 0 < clients <= len(eligible):
        raise UserError(
            f"partition.clients: only {len(eligible):,} of the {len(owned):,} owners have "
            f"{settings.min_samples} images (after any data.limit); lower clients or min_samples, "
            "or set clients to null for all of them"
        )
    if clients > MAX_CLIENTS:
        raise UserError(f"partition.clients: {clients:,} owners are above the limit; ask for {MAX_CLIENTS:,}")
    _refuse(partition_conflicts(settings.model_copy(update={"clients": clients}), None, None))
    report(
        f"Took {clients:,} of {len(owned):,} owners; {len(owned) - len(eligible):,} were left out for "
        f"having fewer than {settings.min_samples} images"
    )
    return [eligible[owner] for owner in np.sort(rng.choice(len(eligible), clients, replace=False))]


def _by_label(
    store: Store, rows: np.ndarray, settings: PartitionSettings, rng: np.random.Generator, report: Report
) -> list[np.ndarray]:
    _, class_sizes = np.unique(store.labels[rows], return_counts=True)
    _refuse(partition_conflicts(settings, len(rows), len(class_sizes)))
    clients, least = settings.clients, settings.min_samples
    assert clients is not None
    rows = rng.permutation(rows)
    if settings.scheme == "iid":
        return np.array_split(rows, clients)
    rows = rows[np.argsort(store.labels[rows], kind="stable")]
    if settings.scheme == "pathological":
        client_of = deal_pathological(class_sizes, clients, settings.classes_per_client, least, rng)
    else:
        client_of, moved = deal_dirichlet(class_sizes, clients, settings.alpha, least, rng)
        if moved:
            report(f"No draw gave every client {least} images; moved {moved:,} from the largest clients")
    return [rows[positions] for positions in members(client_of, clients)]


def _split(rows: np.ndarray, settings: PartitionSettings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Train, validation and test. Test always leaves two rows, so validation never has to change it."""
    size = len(rows)
    test = max(1, min(round(size * settings.test_fraction), size - 2))
    validation = 0
    if settings.validation_fraction:
        validation = max(1, min(round(size * settings.validation_fraction), size - test - 1))
    return rows[test + validation :], rows[test : test + validation], rows[:test]


def make_partition(
    store: Store, settings: PartitionSettings, seed: int, limit: int | None, report: Report = lambda _: None
) -> Partition:
    """`report` is told of samples that were moved and of owners that were left out."""
    deal = _by_owner if settings.scheme == "natural" else _by_label
    shares = deal(store, _stratified_subset(store, limit), settings, stream(seed, "partition"), report)
    shuffler = stream(seed, "split")
    splits = [_split(shuffler.permutation(rows), settings) for rows in shares]
    is_unseen = stream(seed, "unseen").permutation(len(splits)) < settings.unseen_clients
    unseen_last = [splits[client] for client in np.argsort(is_unseen, kind="stable")]
    train, validation, test = (list(split) for split in zip(*unseen_last, strict=True))
    return Partition(train, validation, test, settings.unseen_clients)
