"""Decoding a source into a store, in bounded memory, continuing where an interrupted run stopped."""

import shutil
import time
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from functools import partial
from itertools import islice
from pathlib import Path

from filelock import FileLock
from tqdm import tqdm

from fedloom.data.catalogue import DATASETS
from fedloom.data.decoding import decode
from fedloom.data.readers import open_source
from fedloom.data.samples import Part, Sample, Source
from fedloom.data.store import DatasetInfo
from fedloom.data.store_writer import Position, StoreWriter
from fedloom.data.workers import in_order, usable_cores
from fedloom.errors import UserError
from fedloom.settings.data import DataSettings

CHECKPOINT_SECONDS = 2.0
_CHUNK_BYTES = 2_000_000
_FEWEST_IMAGES_FOR_WORKERS = 500


def _chunks(parts: list[Part], start: Position, image_bytes: int) -> Iterator[tuple[list[Sample], Position]]:
    """Samples from `start` on, each chunk with the position after it."""
    samples, held = [], 0
    for number, part in enumerate(parts[start.part :], start.part):
        done = start.offset if number == start.part else 0
        for offset, sample in enumerate(islice(part.read(), done, None), done + 1):
            samples.append(sample)
            held += image_bytes + (len(sample.image) if isinstance(sample.image, bytes) else 0)
            if held >= _CHUNK_BYTES:
                yield samples, Position(number, offset)
                samples, held = [], 0
    if samples:
        yield samples, Position(len(parts))


def _fill(writer: StoreWriter, source: Source, info: DatasetInfo, workers: int | None) -> None:
    counts = [part.images for part in source.parts]
    total = None if None in counts else sum(filter(None, counts))
    if workers is None:
        worthwhile = source.encoded and (total is None or total >= _FEWEST_IMAGES_FOR_WORKERS)
        workers = usable_cores() if worthwhile else 1
    if writer.count:
        print(f"Continuing after the {writer.count:,} images of an interrupted run")
    chunks = _chunks(source.parts, writer.position, info.channels * info.size**2)
    decode_chunk = partial(decode, channels=info.channels, size=info.size)
    checkpointed = time.monotonic()
    with tqdm(desc=info.name, total=total, initial=writer.count, unit=" images", disable=None) as bar:
        for samples, after, (images, digests) in in_order(decode_chunk, chunks, workers):
            writer.append(samples, images, digests, after)
            if total is None and after.part:
                # Counting an archive's images would take a pass over it, so the bar extrapolates.
                estimate = (writer.count - after.offset) * len(source.parts) // after.part
                bar.total = max(estimate, writer.count)
            bar.update(len(images))
            if time.monotonic() - checkpointed >= CHECKPOINT_SECONDS:
                writer.checkpoint()
                checkpointed = time.monotonic()


def build_store(
    data: DataSettings,
    location: Path | None,
    target: Path,
    scratch: Path,
    key: str,
    workers: int | None = None,
) -> None:
    """Unfinished work waits under `scratch`, and only a call with the same `key` continues it."""
    source, dataset = open_source(data, location), DATASETS[data.name]
    size = data.image_size or dataset.size
    info = DatasetInfo(
        data.name, len(dataset.mean), size, source.classes, dataset.mean, dataset.std, digest=""
    )
    unfinished = scratch / data.name
    try:
        scratch.mkdir(parents=True, exist_ok=True)
        with FileLock(scratch / f"{data.name}.lock"):
            for outdated in set(unfinished.glob("*")) - {unfinished / key}:
                shutil.rmtree(outdated)
            with StoreWriter(unfinished / key, info) as writer:
                _fill(writer, source, info, workers)
                if not writer.count:
                    raise UserError(f"data.source: {location} holds no images")
                writer.finish(target)
            shutil.rmtree(unfinished)
    except (OSError, BrokenExecutor) as error:
        raise UserError(
            f"Preprocessing into {scratch} stopped: {error}. With enough disk space and memory, "
            "`dvc repro` continues it"
        ) from error
