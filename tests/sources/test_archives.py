import io
import tarfile
import zipfile

import pytest

import shardwright
from shardwright.storage import locate
from tests.support import digests
from tests.support import downloads as made
from tests.support.downloads import below, spike, tarred, write, zipped
from tests.support.sources import all_files, identities

FILES = {
    "train/cup/a.obj": spike(1),
    "train/cup/é.obj": spike(2),
    "test/pan/c.obj": spike(3),
    "metadata.csv": "id,size\na,1\né,2\nc,3\n",
}
PACKINGS = {
    "a.zip": zipped,
    "stored.ZIP": lambda files: zipped(below("wrapper", files), zipfile.ZIP_STORED),
    "bzip2.zip": lambda files: zipped(files, zipfile.ZIP_BZIP2),
    "windows.zip": lambda files: zipped({name.replace("/", "\\"): text for name, text in files.items()}),
    "mac.zip": lambda files: zipped(below("x", files) | {"__MACOSX/x/._a.obj": "?", "x/.DS_Store": "?"}),
    "a.tar": lambda files: tarred(below(".", files)),
    "a.tgz": lambda files: tarred(below("wrapper", files), "gz"),
}


def convert(src, out, **options):
    return shardwright.convert(src, out, points=16, **options)


def ids(out):
    return sorted(sample["json"]["id"] for sample in shardwright.open_dataset(out))


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    root = tmp_path_factory.mktemp("unpacked")
    convert(write(root / "src", FILES), root / "out")
    return digests(root / "out")


@pytest.mark.parametrize("name", PACKINGS)
def test_an_archive_gives_the_shards_of_its_files(tmp_path, unpacked, name):
    write(tmp_path, {name: PACKINGS[name](FILES)})
    convert(tmp_path / name, tmp_path / "out")
    assert digests(tmp_path / "out") == unpacked
    assert not (tmp_path / "out/.shardwright/inflated").exists()


@pytest.mark.parametrize("name", ["a.zip", "a.tgz"])
def test_an_archive_in_a_store_is_read_there(tmp_path, unpacked, name):
    place = locate(f"memory://{tmp_path.name}/{name}")
    place.write_bytes(PACKINGS[name](FILES))
    convert(place, tmp_path / "out")
    assert digests(tmp_path / "out") == unpacked


@pytest.mark.slow
def test_worker_processes_read_archives(tmp_path, unpacked):
    files = {"train.tar.gz": tarred({n: t for n, t in FILES.items() if n.startswith("train")}, "gz")}
    files |= {
        "test.zip": zipped({"pan/c.obj": spike(3), "README": ""}),
        "metadata.csv": FILES["metadata.csv"],
    }
    from distributed import Client

    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as client:
        convert(write(tmp_path / "src", files), tmp_path / "out", cluster=client)
    assert digests(tmp_path / "out") == unpacked


def test_the_obj_pcd_layout_works_in_a_zip(clean_source, tmp_path):
    files = {name: (clean_source / name).read_bytes() for name in all_files(clean_source)}
    write(tmp_path, {"a.zip": zipped(below("data", files))})
    shardwright.convert(clean_source, tmp_path / "plain")
    shardwright.convert(tmp_path / "a.zip", tmp_path / "out")
    assert digests(tmp_path / "out") == digests(tmp_path / "plain")


def test_archives_that_would_clash_get_folders_of_their_own(tmp_path):
    files = {f"{name}.zip": zipped({"meshes/model.obj": spike(n)}) for n, name in enumerate("ab", 1)}
    convert(write(tmp_path / "src", files | {"c.zip": zipped({"x.obj": spike(3)})}), tmp_path / "out")
    assert ids(tmp_path / "out") == ["a/meshes/model", "b/meshes/model", "c/x"]


def test_a_rerun_writes_only_what_has_changed_in_a_zip(tmp_path):
    src, out = write(tmp_path, {"a.zip": zipped(FILES)}) / "a.zip", tmp_path / "out"
    convert(src, out)
    before = identities(out)
    src.write_bytes(zipped(FILES | {"test/pan/c.obj": spike(4)}))
    convert(src, out)
    assert [name for name, now in identities(out).items() if now != before[name]] == ["test/test-00000.tar"]


def test_a_tar_of_arrays_is_a_shard_and_one_of_meshes_keeps_its_side_files(tmp_path):
    write(tmp_path, {"s.tar": tarred({"0.npy": made.npy(made.cloud(0)), "0.cls": "3"})})
    write(tmp_path, {"m.tar": tarred({"0.obj": spike(1), "0.cls": "3"})})
    shardwright.convert(tmp_path / "s.tar", tmp_path / "s")
    shardwright.convert(tmp_path / "m.tar", tmp_path / "m", attributes="all")
    shard, meshes = (shardwright.open_dataset(tmp_path / name)[0] for name in "sm")
    assert ("npy" in shard, "faces.npy" in meshes, shard["cls"], meshes["cls"]) == (True, True, 3, 3)


@pytest.mark.parametrize(
    "files",
    [{"notes.txt": "A day.", "x.zip": b"cut"}, {"notes_1.txt": "A day.", "x.tar": tarred({"a.pdf": ""})}],
)
def test_prose_that_is_named_like_notes_stays_prose_beside_an_archive(tmp_path, files):
    shardwright.convert(write(tmp_path / "src", files), tmp_path / "out")
    assert [sample["text"] for sample in shardwright.open_dataset(tmp_path / "out")] == ["A day."]


def test_names_and_links_never_lead_outside(tmp_path):
    write(tmp_path, {"secret.obj": spike(9)})
    with tarfile.open(tmp_path / "a.tar", "w") as archive:
        for name in ("a.obj", "../up.obj"):
            info = tarfile.TarInfo(name)
            info.size = len(spike(1))
            archive.addfile(info, io.BytesIO(spike(1).encode()))
        for name, kind, target in [
            ("b.obj", tarfile.LNKTYPE, "a.obj"),
            ("c.obj", tarfile.SYMTYPE, "secret.obj"),
        ]:
            info = tarfile.TarInfo(name)
            info.type, info.linkname = kind, target
            archive.addfile(info)
    result = convert(tmp_path / "a.tar", tmp_path / "out", on_error="skip")
    assert ids(tmp_path / "out") == ["a", "b"]
    assert {one.code for one in result.findings} >= {"odd-member-name", "unreadable-member"}


@pytest.mark.parametrize(
    ("name", "data", "code"),
    [
        ("a.zip", zipped(FILES)[:-30], "damaged-archive"),
        ("a.tar", tarred(FILES)[:1700], "damaged-archive"),
        ("a.tgz", tarred(FILES, "gz")[:-6], "damaged-archive"),
        ("a.zip", zipped(FILES, zipfile.ZIP_STORED).replace(b"v 3 0", b"v 4 0"), "unreadable-member"),
    ],
    ids=["cut zip", "cut tar", "cut gzip", "changed byte"],
)
def test_damage_is_a_finding_that_names_the_archive(tmp_path, name, data, code):
    with pytest.raises(shardwright.DataError) as raised:
        convert(write(tmp_path, {name: data}) / name, tmp_path / "out")
    assert [(one.code, name in one.file) for one in raised.value.findings if one.is_error] == [(code, True)]
    assert not (tmp_path / "out/.shardwright/inflated").exists()


@pytest.mark.parametrize("name", ["a.zip", "a.tgz"])
def test_what_an_archive_may_inflate_to_is_limited(tmp_path, monkeypatch, name):
    monkeypatch.setattr("shardwright.sources.archives.members.ALWAYS_ALLOWED", 1000)
    write(tmp_path, {name: PACKINGS[name]({"a.obj": spike(1) + "\n" * 2_000_000})})
    with pytest.raises(shardwright.DataError, match="inflate to over"):
        convert(tmp_path / name, tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("compression", ["", "gz"])
def test_meshes_behind_many_pictures_make_a_tar_an_archive(tmp_path, compression):
    files = {f"images/{n}.jpg": "x" for n in range(250)} | {"meshes/a.obj": spike(1)}
    convert(write(tmp_path, {"a.tar": tarred(files, compression)}) / "a.tar", tmp_path / "out")
    assert ids(tmp_path / "out") == ["meshes/a"]


@pytest.mark.parametrize("odd", ["{n:02}_meshes", "{n:02}"])
@pytest.mark.parametrize("numbers", [range(1, 24, 2), [22]])
def test_tars_of_meshes_among_other_tars_are_refused(tmp_path, odd, numbers):
    files = {f"{n:02}.tar": tarred({f"{n}/a.png": "x"}) for n in range(24)}
    files |= {f"{odd.format(n=n)}.tar": tarred({f"{n}/b.obj": spike(1)}) for n in numbers}
    with pytest.raises(shardwright.DataError, match=r"set of shards.*folder of archives"):
        shardwright.convert(write(tmp_path / "src", files), tmp_path / "out")


@pytest.mark.parametrize("form", ["{}/0.npy", "ds/0/{}.npy", "0_{}.npy", "{}.tar"])
def test_a_tar_of_named_arrays_is_an_archive(tmp_path, form):
    arrays = {"points": made.cloud(0), "labels": made.parts(made.cloud(0))}
    files = {form.format(name): made.npy(array) for name, array in arrays.items()}
    tars = {name: tarred({"0.npy": data}) for name, data in files.items()}
    src = (
        write(tmp_path / "src", tars)
        if form.endswith("tar")
        else write(tmp_path, {"a.tar": tarred(files)}) / "a.tar"
    )
    shardwright.convert(src, out := tmp_path / "out")
    [sample] = shardwright.open_dataset(out)
    assert sample["pcd.npy"].tolist() == arrays["points"].tolist()
    assert sample["labels.npy"].tolist() == arrays["labels"].tolist()


@pytest.mark.parametrize(
    ("names", "notes"),
    [(["0.points.npy", "0.labels.npy"], []), (["a/0.npy", "b/0.npy"], ["files-as-samples"])],
)
def test_a_tar_of_other_arrays_stays_a_shard(tmp_path, names, notes):
    write(tmp_path, {"a.tar": tarred(dict.fromkeys(names, made.npy(made.cloud(0))))})
    result = shardwright.convert(tmp_path / "a.tar", tmp_path / "out")
    assert [one.code for one in result.notes] == notes
    assert "pcd.npy" not in shardwright.open_dataset(tmp_path / "out")[0]
