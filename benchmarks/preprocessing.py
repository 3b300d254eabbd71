"""Speed and memory of ImageNet preprocessing, and whether a killed run continues to the same bytes.

    python benchmarks/preprocessing.py --images 20000 200000 [--photos FOLDER] [--side 400]

The source is a tar of 1,000 class tars in a temporary folder, filled with crops of the JPEGs under
FOLDER, or with smooth noise.
"""

import argparse
import contextlib
import hashlib
import io
import itertools
import multiprocessing
import tarfile
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import psutil
from PIL import Image, ImageOps

from fedloom.data.preprocessing import build_store
from fedloom.data.store import open_store
from fedloom.settings.data import DataSettings

CLASSES = 1000
DISTINCT_IMAGES = 997


def make_jpegs(photos: Path | None, side: int) -> list[bytes]:
    rng = np.random.default_rng(0)
    if photos:
        paths = sorted(path for path in photos.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))
        originals = [Image.open(path).convert("RGB") for path in paths[:100]]
    else:
        originals = [Image.fromarray(rng.integers(256, size=(48, 64, 3), dtype=np.uint8)) for _ in range(100)]
    jpegs = []
    for original in itertools.islice(itertools.cycle(originals), DISTINCT_IMAGES):
        file = io.BytesIO()
        ImageOps.fit(original, (side * 4 // 3, side), bleed=rng.uniform(0, 0.2)).save(
            file, "JPEG", quality=90
        )
        jpegs.append(file.getvalue())
    return jpegs


def add_members(archive: tarfile.TarFile, members: Iterable[tuple[str, bytes]]) -> None:
    for name, content in members:
        member = tarfile.TarInfo(name)
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))


def write_train_tar(path: Path, jpegs: list[bytes], images: int) -> None:
    with tarfile.open(path, "w") as outer:
        for label in range(CLASSES):
            file, numbers = io.BytesIO(), range(label, images, CLASSES)
            with tarfile.open(fileobj=file, mode="w") as inner:
                add_members(inner, ((f"{number}.JPEG", jpegs[number % len(jpegs)]) for number in numbers))
            add_members(outer, [(f"n{label:08}.tar", file.getvalue())])


def run(source: Path, target: Path, kill_after: float = float("inf")) -> tuple[float, int]:
    """Seconds, and the peak of resident bytes summed over the process and its workers."""
    arguments = (
        DataSettings.model_validate({"name": "imagenet64"}),
        source,
        target,
        target.parent / "scratch",
        "benchmark",
    )
    process = multiprocessing.get_context("spawn").Process(target=build_store, args=arguments)
    started, peak = time.monotonic(), 0
    process.start()
    while process.is_alive() and time.monotonic() - started < kill_after:
        with contextlib.suppress(psutil.NoSuchProcess):
            parent = psutil.Process(process.pid)
            peak = max(peak, sum(member.memory_info().rss for member in (parent, *parent.children(True))))
        process.join(0.1)
    process.kill()
    process.join()
    return time.monotonic() - started, peak


def file_hashes(folder: Path) -> dict[str, bytes]:
    hashes = {}
    for path in folder.iterdir():
        with path.open("rb") as file:
            hashes[path.name] = hashlib.file_digest(file, "sha256").digest()
    return hashes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--images", type=int, nargs="+", default=[20_000])
    parser.add_argument("--photos", type=Path)
    parser.add_argument("--side", type=int, default=400, help="height of the source images")
    options = parser.parse_args()
    jpegs = make_jpegs(options.photos, options.side)
    for images in options.images:
        with tempfile.TemporaryDirectory() as temporary:
            source, unbroken, resumed = (
                Path(temporary, name) for name in ("train.tar", "unbroken", "resumed")
            )
            write_train_tar(source, jpegs, images)
            seconds, peak = run(source, unbroken)
            stored = len(open_store(unbroken).labels)
            print(
                f"{stored:,} images: {stored / seconds:,.0f} a second, peak memory {peak / 1e6:,.0f} MB",
                flush=True,
            )
            run(source, resumed, kill_after=0.6 * seconds)
            run(source, resumed)
            print(f"  same bytes after a kill: {file_hashes(resumed) == file_hashes(unbroken)}", flush=True)


if __name__ == "__main__":
    main()
