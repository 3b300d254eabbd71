import pytest

from fedloom.errors import UserError
from tests.data.made_up import flat, greys, write_files

CLEAN_CSV = "path,label,client\nimg/a.png,cat,Zoë\nimg/b c.png,dog,Zoë\nimg/é.png,cat,Al\n"


def described(store):
    owners = [store.owner_names[owner] if store.owner_names else None for owner in store.owners]
    return sorted(
        zip(greys(store), (store.info.classes[label] for label in store.labels), owners, strict=True)
    )


def images_at(folder, *paths):
    return write_files(folder, {path: flat(number) for number, path in enumerate(paths)})


def test_class_folders_with_clutter_spaces_and_accents(tmp_path, preprocess, capsys):
    images_at(tmp_path, "cafe\u0301 noir/a b.JPEG", "thé/ü.png", ".thumbnails/x/a.png", "__MACOSX/thé/a.png")
    write_files(tmp_path, dict.fromkeys([".DS_Store", "thé/Thumbs.db", "thé/._ü.png", "thé/notes.txt"], b"x"))
    store = preprocess("folder", tmp_path, image_size=48)
    assert described(store) == [(0, "café noir", None), (1, "thé", None)]
    assert store.images.shape == (2, 3, 48, 48)
    assert "Skipped 1 non-image" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("paths", "levels", "owners"),
    [
        (["al/cat/a.png", "bo/dog/a.png"], None, ["al", "bo"]),
        (["cat/al/a.png", "dog/bo/a.png"], "class/client", ["al", "bo"]),
        (["cat/2020/may/a.png", "dog/a.png"], "class", [None, None]),
        (["train/cat/a.png", "Test/dog/a.png"], None, [None, None]),
        (["train/al/cat/a.png", "val/bo/dog/a.png"], None, ["al", "bo"]),
    ],
)
def test_folder_levels(tmp_path, preprocess, paths, levels, owners):
    store = preprocess("folder", images_at(tmp_path, *paths), folder_levels=levels)
    assert described(store) == [(0, "cat", owners[0]), (1, "dog", owners[1])]


def test_numbered_classes_keep_their_numbers_order(tmp_path, preprocess):
    assert preprocess("folder", images_at(tmp_path, "10/a.png", "9/a.png")).info.classes == ("9", "10")


@pytest.mark.parametrize(
    ("paths", "cause"),
    [
        (["cat/a.png", "dog/old/b.png"], "b.png does not fit.*folder_levels"),
        (["a.png", "b.png"], "a.png does not fit.*CSV"),
        (["cat/a.png", "cat/b.png"], "gives 1, starting with 'cat'"),
        (["cat/notes.txt"], "found no folder data"),
    ],
)
def test_unclear_folders_are_refused(tmp_path, preprocess, paths, cause):
    with pytest.raises(UserError, match=cause):
        preprocess("folder", images_at(tmp_path, *paths))


def test_linked_folders_are_followed_but_not_in_circles(tmp_path, preprocess):
    images_at(tmp_path, "source/cat/a.png", "elsewhere/a.png")
    (tmp_path / "source/dog").symlink_to(tmp_path / "elsewhere")
    assert described(preprocess("folder", tmp_path / "source")) == [(0, "cat", None), (1, "dog", None)]
    (tmp_path / "source/cat/up").symlink_to(tmp_path / "source")
    with pytest.raises(UserError, match="up is a link"):
        preprocess("folder", tmp_path / "source")


@pytest.fixture
def from_csv(tmp_path, preprocess):
    images_at(tmp_path, "img/a.png", "img/b c.png", "img/é.png")

    def run(text, encoding="utf-8"):
        return preprocess("folder", write_files(tmp_path, {"list.csv": text.encode(encoding)}) / "list.csv")

    return run


SAVED_FORMS = {
    "clean": CLEAN_CSV,
    "windows": "\ufeff" + CLEAN_CSV.replace("\n", "\r\n").replace("/", "\\"),
    "old-mac": CLEAN_CSV.replace("\n", "\r"),
    "semicolons": "sep=;\n" + CLEAN_CSV.replace(",", ";"),
    "tabs": CLEAN_CSV.replace(",", "\t"),
    "padded": CLEAN_CSV.replace(",", " , "),
    "quoted": '"' + CLEAN_CSV.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "titled": "Pets, by label and owner\n\n" + CLEAN_CSV.replace("\n", "\n,,\n\n"),
    "other-words": CLEAN_CSV.replace("path,label,client", "File Name,CLASS,client_id"),
    "more-columns": "".join(f"{number},{line},\n" for number, line in enumerate(CLEAN_CSV.splitlines())),
    "joined": CLEAN_CSV.replace("img/é", "path,label,client\nimg/é"),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_a_csv_as_people_save_it_gives_the_clean_result(from_csv, form):
    assert described(from_csv(SAVED_FORMS[form])) == [(0, "cat", "Zoë"), (1, "dog", "Zoë"), (2, "cat", "Al")]


def test_a_csv_may_have_absolute_paths_and_no_clients(tmp_path, from_csv):
    store = from_csv(f"label,path\nA,{tmp_path}/img/a.png\na,img/é.png\n")
    assert described(store) == [(0, "A", None), (2, "a", None)]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("path,label,client\n", "", "no header"),
        ("client", "label", "line 1: .*once each"),
        ("dog", "", "line 3: no label"),
        (",Al", "", "line 4: no client"),
        ("dog", "dog,big", "line 3: more cells"),
        ("b c", "gone", "line 3: .*gone.png' was not found"),
        ("b c", "a", "line 3: .*already on line 2"),
        ("dog", "Cat", "line 3: .*'Cat' looks like 'cat'"),
        ("dog", "cat.", "line 3: .*'cat.' looks like 'cat'"),
        ("cat,Zoë\nimg/b c.png,dog", "1,Zoë\nimg/b c.png,1.0", "line 3: .*'1.0' looks like '1'"),
        (CLEAN_CSV, "path,label\n", "no images"),
    ],
)
def test_a_faulty_csv_is_refused_by_line(from_csv, old, new, cause):
    with pytest.raises(UserError, match=f"list.csv.*{cause}"):
        from_csv(CLEAN_CSV.replace(old, new))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(from_csv, encoding):
    with pytest.raises(UserError, match="not UTF-8"):
        from_csv(CLEAN_CSV, encoding)
