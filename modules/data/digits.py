"""The 8x8 digits that ship inside scikit-learn."""

import numpy as np
from sklearn.datasets import load_digits

from fedloom.data.catalogue import DATASETS
from fedloom.data.samples import Part, Sample, Source

_BRIGHTEST = 16


def read_digits() -> Source:
    digits = load_digits()
    images = np.rint(digits.images[:, None] * 255 / _BRIGHTEST).astype(np.uint8)
    samples = [Sample("digits", image, label) for image, label in zip(images, digits.target, strict=True)]
    return Source(DATASETS["digits"].classes, [Part(lambda: samples, len(samples))], encoded=False)
