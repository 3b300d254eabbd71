"""Picks the reader for a source. Each is imported when chosen, since some of their libraries load slowly."""

from pathlib import Path

from fedloom.data.discovery import Form, discover
from fedloom.data.samples import Source
from fedloom.settings.data import DataSettings


def open_source(data: DataSettings, location: Path | None) -> Source:
    """Only the embedded digits have no location."""
    if location is None:
        from fedloom.data.digits import read_digits

        return read_digits()
    listing = discover(data.name, location)
    match listing.form:
        case Form.PARQUET:
            from fedloom.data.parquet import read_parquet

            return read_parquet(data.name, listing)
        case Form.CIFAR_ARCHIVE | Form.CIFAR_BATCHES:
            from fedloom.data.cifar import read_cifar

            return read_cifar(data.name, listing)
        case Form.LEAF:
            from fedloom.data.leaf import read_leaf

            return read_leaf(listing)
        case Form.TAR_OF_TARS | Form.CLASS_TARS:
            from fedloom.data.imagenet_tars import read_class_tars

            return read_class_tars(listing)
        case Form.DOWNSAMPLED:
            from fedloom.data.downsampled import read_downsampled

            return read_downsampled(listing)
        case Form.CLASS_FOLDERS | Form.USER_FOLDERS | Form.MANIFEST:
            from fedloom.data.image_files import read_image_files

            return read_image_files(listing, data.folder_levels)
