import io
import json
import os
import pickle

import numpy as np
import pytest

from fedloom.errors import UserError
from tests.data.made_up import encoded, flat, greys, noise, parquet_bytes, tar_bytes, write_files

CIFAR = noise(12, 32, 32, 3)
CIFAR_LABELS = [6, 9, 9, 4, 1, 1, 2, 7, 8, 3, 0, 5]


def cifar_batch(rows, key="labels", protocol=2):
    planes = CIFAR[rows].transpose(0, 3, 1, 2).reshape(-1, 3072)
    return pickle.dumps({b"data": planes, key.encode(): CIFAR_LABELS[rows]}, protocol)


def cifar10_files(**replaced):
    names = ["data_batch_4", "data_batch_3", "test_batch", "data_batch_2", "data_batch_5", "data_batch_1"]
    batches = {name: cifar_batch(slice(2 * index, 2 * index + 2)) for index, name in enumerate(names)}
    return {f"cifar-10-batches-py/{name}": batch for name, batch in (batches | replaced).items()}


def test_digits(preprocess):
    store = preprocess("digits", None)
    assert store.images.shape == (1797, 1, 32, 32)
    assert np.bincount(store.labels).tolist() == [178, 182, 177, 183, 181, 182, 181, 179, 174, 180]
    assert store.images.mean() / 255 == pytest.approx(store.info.mean[0], abs=0.005)


def test_every_form_of_cifar10_gives_the_same_images(tmp_path, preprocess):
    shards = {
        "hub/plain_text/train-0.parquet": parquet_bytes(
            "img", map(encoded, CIFAR[:7]), label=CIFAR_LABELS[:7]
        ),
        "hub/plain_text/train-1.parquet": parquet_bytes(
            "img", map(encoded, CIFAR[7:]), label=CIFAR_LABELS[7:]
        ),
    }
    write_files(tmp_path, shards | {"packed/cifar-10-python.tar.gz": tar_bytes(cifar10_files(), "w:gz")})
    write_files(tmp_path / "torchvision", cifar10_files())
    store = preprocess("cifar10", tmp_path / "hub")
    assert np.array_equal(store.images, CIFAR.transpose(0, 3, 1, 2))
    assert [store.info.classes[label] for label in store.labels[:2]] == ["frog", "truck"]
    for source in (
        "packed",
        "packed/cifar-10-python.tar.gz",
        "torchvision",
        "torchvision/cifar-10-batches-py",
    ):
        other = preprocess("cifar10", tmp_path / source)
        assert other.info == store.info
        assert np.array_equal(other.images[other.content_order()], store.images[store.content_order()])


def test_cifar100_uses_the_fine_labels(tmp_path, preprocess):
    files = {
        "cifar-100-python/train": cifar_batch(slice(8), "fine_labels", protocol=5),
        "cifar-100-python/test": cifar_batch(slice(8, 12), "fine_labels").replace(
            b"numpy._core", b"numpy.core"
        ),
        "one.parquet": parquet_bytes("img", [flat(0)] * 2, fine_label=[26, 99], coarse_label=[13, 13]),
    }
    assert preprocess("cifar100", write_files(tmp_path, files)).labels.tolist() == CIFAR_LABELS
    store = preprocess("cifar100", tmp_path / "one.parquet")
    assert [store.info.classes[label] for label in store.labels] == ["crab", "worm"]


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("executed",)


BAD_SOURCES = {
    "code.tar.gz": (
        tar_bytes(cifar10_files(test_batch=pickle.dumps(MakesAFolder())), "w:gz"),
        r"test_batch.*names \w+\.mkdir",
    ),
    "escape.tar.gz": (
        tar_bytes({"../escaped": b"x"} | cifar10_files(), "w:gz"),
        r"'\.\./escaped' lies outside",
    ),
    "half.tar.gz": (tar_bytes(cifar10_files(), "w:gz")[:20_000], "ended before"),
    "few.tar.gz": (tar_bytes(dict(list(cifar10_files().items())[1:]), "w:gz"), "lacks data_batch_4"),
    "page.tar.gz": (b"<html>503</html>", "not a gzip file"),
    "page.parquet": (b"<html>503</html>", "magic bytes"),
    "other.parquet": (parquet_bytes("img", [flat(0)], fine_label=[0]), "no column 'label'"),
    "unlabelled.parquet": (parquet_bytes("img", [flat(0)], label=[-1]), "row 0 .*label -1"),
    "notes.txt": (b"", "found no cifar10 data.*cifar-10-python.tar.gz"),
}


@pytest.mark.parametrize("name", BAD_SOURCES)
def test_bad_cifar_sources_are_refused_by_name_and_have_no_effect(tmp_path, preprocess, name):
    content, cause = BAD_SOURCES[name]
    with pytest.raises(UserError, match=f"(?s){cause}") as refusal:
        preprocess("cifar10", write_files(tmp_path / "source", {name: content}) / name)
    assert name in str(refusal.value)
    assert [path.name for path in tmp_path.rglob("*")] == ["source", name]
    assert os.listdir() == []  # noqa: PTH208


def leaf_bytes(**writers):
    user_data = {
        writer: {"x": [[grey / 255] * 784 for grey, _ in held], "y": [label for _, label in held]}
        for writer, held in writers.items()
    }
    return json.dumps({"users": list(writers), "user_data": user_data}).encode()


def test_leaf_without_its_duplicates_equals_the_parquet(tmp_path, preprocess, capsys):
    files = {
        "leaf/train/a.json": leaf_bytes(f1=[(10, 0), (20, 10), (10, 0)], f0=[(10, 0)]),
        "leaf/test/a.json": leaf_bytes(f1=[(20, 10), (30, 61)], f0=[]),
        "leaf/all_data/a.json": leaf_bytes(f9=[(99, 9)]),
        "hub.parquet": parquet_bytes(
            "image",
            [flat(grey, 28) for grey in (10, 30, 20, 10)],
            writer_id=["f0", "f1", "f1", "f1"],
            character=[0, 61, 10, 0],
        ),
    }
    leaf = preprocess("femnist", write_files(tmp_path, files) / "leaf")
    hub = preprocess("femnist", tmp_path / "hub.parquet")
    assert "Removed 2 duplicate" in capsys.readouterr().out
    assert leaf.info == hub.info
    assert leaf.images.shape == (4, 1, 32, 32)
    assert [leaf.owner_names[owner] for owner in leaf.owners] == ["f1", "f1", "f1", "f0"]
    assert [hub.info.classes[label] for label in hub.labels] == ["0", "z", "A", "0"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"users": [', "Expecting"),
        (b"{}", "no 'user_data'"),
        (leaf_bytes(f0=[(999, 0)]), "between 0 and 1"),
    ],
    ids=["cut", "other", "unscaled"],
)
def test_bad_leaf_files_are_refused(tmp_path, preprocess, content, cause):
    with pytest.raises(UserError, match=f"a.json.*{cause}"):
        preprocess("femnist", write_files(tmp_path, {"a.json": content}))


IMAGENET = {"n02119789": [30], "n01440764": [10, 11], "n01443537": [20]}
CLASS_MAP = b"n02119789 1 kit_fox\r\nn01443537 2 goldfish\r\nn01440764 3 tench\r\n\r\n"


def class_files(wordnet_id):
    return {f"{wordnet_id}_{grey}.JPEG": flat(grey, 100) for grey in IMAGENET[wordnet_id]}


def class_tars():
    return {f"{wordnet_id}.tar": tar_bytes(class_files(wordnet_id)) for wordnet_id in IMAGENET}


def npz_bytes(pixels, labels):
    file = io.BytesIO()
    np.savez_compressed(file, data=pixels, labels=labels)
    return file.getvalue()


def test_every_form_of_imagenet_gives_the_same_images_and_labels(tmp_path, preprocess):
    rows = np.repeat(np.array([[30], [20], [11], [10]], np.uint8), 12288, axis=1)
    files = {
        "packed/ILSVRC2012_img_train.tar": tar_bytes(class_tars()),
        "hub/data/train-0.parquet": parquet_bytes("image", map(flat, (11, 30, 10, 20)), label=[0, 2, 0, 1]),
        "hub/data/test-0.parquet": parquet_bytes("image", [flat(0)], label=[-1]),
        "npz/part1/train_data_batch_1.npz": npz_bytes(rows, [1, 2, 3, 3]),
        "npz/val_data.npz": npz_bytes(rows, [1, 1, 1, 1]),
        "npz/map_clsloc.txt": CLASS_MAP,
        "folders/val/n01440764/x.JPEG": flat(0),
    }
    write_files(tmp_path, files)
    write_files(tmp_path / "tars", class_tars())
    for wordnet_id in IMAGENET:
        write_files(tmp_path / "folders/train" / wordnet_id, class_files(wordnet_id))
    stores = [preprocess("imagenet64", source) for source in tmp_path.iterdir()]
    assert len(stores) == 5
    assert len({store.info.digest for store in stores}) == 1
    for store in stores:
        assert store.images.shape == (4, 3, 64, 64)
        assert sorted(zip(greys(store), store.labels, strict=True)) == [(10, 0), (11, 0), (20, 1), (30, 2)]


def test_downsampled_rows_are_planar(tmp_path, preprocess):
    image = noise(1, 3, 64, 64)
    files = {"train_data_batch_1.npz": npz_bytes(image.reshape(1, -1), [1]), "map_clsloc.txt": CLASS_MAP}
    assert np.array_equal(preprocess("imagenet64", write_files(tmp_path, files)).images, image)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"b.npz": npz_bytes(noise(1, 12288), [1])}, "put map_clsloc.txt"),
        (
            {"b.npz": npz_bytes(noise(1, 12288), [0]), "map_clsloc.txt": CLASS_MAP},
            "label 0 is not a devkit id",
        ),
        ({"b.npz": npz_bytes(noise(1, 3072), [1]), "map_clsloc.txt": CLASS_MAP}, "12,288 bytes"),
        (
            {"b.npz": npz_bytes(noise(1, 12288), [MakesAFolder()]), "map_clsloc.txt": CLASS_MAP},
            "b.npz.*Object arrays",
        ),
        ({"ILSVRC2012_img_train.tar": tar_bytes(class_tars())[:15_000]}, "unexpected end"),
        ({"ILSVRC2012_img_train.tar": tar_bytes(class_tars())[: 512 + 10_240]}, "cut short"),
        ({"ILSVRC2012_img_train.tar": tar_bytes({"a.JPEG": flat(0)})}, "no tar for each class"),
        ({"n01440764.tar": tar_bytes({"/a.JPEG": flat(0)})}, "'/a.JPEG' lies outside"),
        ({"n01440764.tar": tar_bytes({"a.JPEG": flat(0)[:50]})}, "a.JPEG of n01440764"),
        ({"n01440764.tar": tar_bytes({"notes.txt": b""})}, "holds no images"),
    ],
)
def test_bad_imagenet_sources_are_refused(tmp_path, preprocess, files, cause):
    with pytest.raises(UserError, match=cause):
        preprocess("imagenet64", write_files(tmp_path, files))
