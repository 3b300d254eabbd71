"""Stage `partition`: deal the store to one run's clients, and draw who holds what."""

from fedloom import layout
from fedloom.data.partitioning import make_partition
from fedloom.data.splits import save_partition
from fedloom.data.store import open_store
from fedloom.files import read_plan
from fedloom.layout import RunFiles
from fedloom.reporting.partition_picture import draw_partition
from fedloom.settings.data import PartitionSettings


def main(files: RunFiles) -> None:
    sections = read_plan("partition", files.run)["settings"]
    settings = PartitionSettings(**sections["partition"])
    store = open_store(layout.STORE)
    partition = make_partition(store, settings, files.seed, sections["data"]["limit"], report=print)
    save_partition(partition, files.partition)

    shares = zip(partition.train, partition.validation, partition.test, strict=True)
    sizes = [sum(map(len, splits)) for splits in shares]
    summary = (
        f"{store.info.name}, {settings.scheme}: {sum(sizes):,} images on {len(sizes):,} clients, "
        f"{min(sizes):,} to {max(sizes):,} each"
    )
    draw_partition(partition, store.labels, store.info.classes, summary, files.partition_picture)
    print(summary)
