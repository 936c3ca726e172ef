"""Untidy and broken datasets in the obj/pcd layout, converted end to end."""

import json
import shutil
import unicodedata
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import webdataset
from hypothesis import given
from hypothesis import strategies as st

import shardwright
from shardwright.codecs.npy import member_size
from shardwright.sources import obj_pcd
from shardwright.sources.names import file_stem
from shardwright.sources.source import Listing, Request
from shardwright.storage import locate
from tests.support import PER_SHARD, SAMPLES, codes, digests, tar_members
from tests.support.sources import change_cloud, cloud_file, listed, mesh_file, relabel, relist


@pytest.fixture
def data(source, tmp_path, client):
    """The source, with one sample singled out."""
    name, out = listed(source, "train")[2], tmp_path / "out"

    def convert(**options):
        return shardwright.convert(source, out, samples_per_shard=PER_SHARD, cluster=client, **options)

    return SimpleNamespace(
        root=source,
        out=out,
        id=name,
        mesh=mesh_file(source, name),
        cloud=cloud_file(source, name),
        table=source / "metadata.csv",
        convert=convert,
    )


def change_mesh(data, **changes):
    arrays = dict(np.load(data.mesh))
    np.savez(data.mesh, **{name: changes.get(name, np.asarray)(array) for name, array in arrays.items()})


def with_value(value):
    def change(array):
        array = array.astype(type(value))
        array[1, 1] = value
        return array

    return change


def edit_table(data, change):
    change(pd.read_csv(data.table, dtype=str, keep_default_na=False)).to_csv(data.table, index=False)


def put(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)


def flatten(data):
    for file in list(data.root.glob("*/*/*.np?")):
        file.rename(file.parents[1] / file.name)


def link_folders(data):
    (data.root / "obj").rename(data.root.parent / "elsewhere")
    (data.root / "obj").symlink_to("../elsewhere")
    (data.root / "pcd/loop").symlink_to(".")
    (data.root / "pcd/alias").symlink_to(data.cloud.parent)


def litter(data):
    for name in (f"obj/._{data.id}.npz", f"obj/__MACOSX/{data.id}.npz", "splits/full/._train.txt"):
        put(data.root / name, b"\0\5\26\7")


def shout(data):
    np.savez(data.mesh, **{name.title(): array for name, array in np.load(data.mesh).items()}, normals=[1])
    data.mesh.rename(data.mesh.with_suffix(".NPZ"))
    data.table.rename(data.root / "Metadata.CSV")


def other_layouts(data):
    change_mesh(data, vertices=lambda v: np.asfortranarray(v.astype(">f8")), faces=lambda f: f.astype(">u2"))
    np.save(data.cloud, np.asfortranarray(np.load(data.cloud).astype(np.longdouble)))


def list_file_names(data):
    relist(data.root, "train", [f"obj\\part_0\\{name}.npz" for name in listed(data.root, "train")])


UNTIDY = {
    "flat folders": flatten,
    "linked folders": link_folders,
    "macOS litter": litter,
    "upper case": shout,
    "byte and memory order": other_layouts,
    "faces as floats": lambda d: change_mesh(d, faces=lambda f: f.astype("f4")),
    "an equal copy": lambda d: put(d.root / "obj/a/b" / d.mesh.name, d.mesh.read_bytes()),
    "rows and columns reversed": lambda d: edit_table(d, lambda table: table.iloc[::-1, ::-1]),
    "file names in a list": list_file_names,
}


@pytest.mark.parametrize("form", UNTIDY)
def test_untidy_input_gives_the_shards_of_clean_input(data, clean_shards, form):
    UNTIDY[form](data)
    assert not data.convert().findings
    assert digests(data.out) == digests(clean_shards)


def flip_last_byte(file):
    content = file.read_bytes()
    return content[:-1] + bytes([content[-1] ^ 1])


BROKEN = {
    "no mesh": ("missing-file", lambda d: d.mesh.unlink()),
    "no row": ("missing-row", lambda d: edit_table(d, lambda table: table[table.id != d.id])),
    "a bad label": ("bad-cell", lambda d: relabel(d.root, d.id, genus="2.5")),
    "two files": ("conflicting-files", lambda d: put(d.root / "obj/old" / d.mesh.name, b"other")),
    "two files of one size": (
        "conflicting-files",
        lambda d: put(d.root / "pcd/z" / d.cloud.name, flip_last_byte(d.cloud)),
    ),
    "twice in a split": ("listed-twice", lambda d: relist(d.root, "train", [*listed(d.root, "train"), d.id])),
    "in two splits": ("listed-twice", lambda d: relist(d.root, "test", [*listed(d.root, "test"), d.id])),
    "a cut mesh": ("damaged-array", lambda d: d.mesh.write_bytes(d.mesh.read_bytes()[:500])),
    "an empty cloud file": ("damaged-array", lambda d: d.cloud.write_bytes(b"")),
    "a pickle": ("pickled-array", lambda d: change_mesh(d, vertices=lambda v: v.astype(object))),
    "no faces": ("missing-array", lambda d: np.savez(d.mesh, vertices=np.load(d.mesh)["vertices"])),
    "a transposed cloud": ("wrong-shape", lambda d: change_cloud(d.root, d.id, np.transpose)),
    "complex points": ("wrong-dtype", lambda d: change_cloud(d.root, d.id, with_value(1j))),
    "NaN": ("not-finite", lambda d: change_mesh(d, vertices=with_value(np.nan))),
    "infinite once cast": ("not-finite", lambda d: change_cloud(d.root, d.id, with_value(1e300))),
    "a negative index": ("index-out-of-range", lambda d: change_mesh(d, faces=with_value(-1))),
    "an index that wraps": ("index-out-of-range", lambda d: change_mesh(d, faces=with_value(2**32 + 2))),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_sample_is_named_and_never_written(data, fault):
    code, spoil = BROKEN[fault]
    spoil(data)
    with pytest.raises(shardwright.DataError) as caught:
        data.convert()
    assert {(one.code, one.sample) for one in caught.value.findings if one.is_error} == {(code, data.id)}
    assert all(one.file for one in caught.value.findings)
    data.convert(on_error="skip")
    keys = [name.removesuffix(".json") for _, name in tar_members(data.out) if name.endswith(".json")]
    assert (len(keys), data.id in keys) == (SAMPLES - 1, False)


def test_all_the_faults_of_a_sample_are_reported_at_once(data):
    change_mesh(data, vertices=with_value(np.inf), faces=with_value(10**6))
    data.cloud.write_bytes(b"")
    with pytest.raises(shardwright.DataError) as caught:
        data.convert()
    assert codes(caught.value.findings) == ["damaged-array", "index-out-of-range", "not-finite"]


def test_a_sample_that_no_split_names_gets_one_warning(data):
    relist(data.root, "train", [name for name in listed(data.root, "train") if name != data.id])
    assert [(one.code, one.sample) for one in data.convert().findings] == [("unlisted-file", data.id)]


def rename(data, old, new, stem):
    for file in (mesh_file(data.root, old), cloud_file(data.root, old)):
        file.rename(file.with_name(stem + file.suffix))
    edit_table(data, lambda table: table.replace({"id": {old: new}}))
    train = data.root / "splits/full/train.txt"
    train.write_text(train.read_text().replace(old, new))


def test_ids_are_text_and_survive_a_webdataset_reader(data):
    ids = ["0007", "7", "NA", "1e5", "a b", "椅子", "théière", "x" * 200, "v.1", "v.2", "__x", "a/b"]
    for old, new in zip(listed(data.root, "train"), ids, strict=True):
        rename(data, old, new, file_stem(new) if "/" in new else unicodedata.normalize("NFD", new))
    assert not data.convert().findings
    shards = list(map(str, data.out.glob("train/*.tar")))
    samples = list(webdataset.WebDataset(shards, shardshuffle=False))
    assert sorted(json.loads(sample["json"])["id"] for sample in samples) == sorted(ids)
    assert all({"vertices.npy", "faces.npy", "pcd.npy"} <= sample.keys() for sample in samples)


def test_an_id_never_reaches_outside_its_folder(data):
    shutil.copy(data.mesh, data.root / "outside.npz")
    shutil.copy(data.cloud, data.root / "outside.npy")
    data.table.unlink()
    relist(data.root, "test", ["../outside", str(data.root / "outside")])
    entries = obj_pcd.ObjPcd().catalog(Request(Listing(locate(data.root)))).splits["test"]
    assert [codes(entry.problems) for entry in entries] == [["missing-file"]] * 2


def test_an_id_that_a_spreadsheet_made_a_number_is_pointed_out(data):
    rename(data, data.id, "0007", "0007")
    relabel(data.root, "0007", id="7")
    with pytest.raises(shardwright.DataError, match="has one for '7'"):
        data.convert()


def test_without_lists_every_sample_is_in_train(data):
    shutil.rmtree(data.root / "splits")
    splits = obj_pcd.ObjPcd().catalog(Request(Listing(locate(data.root)))).splits
    assert {name: len(entries) for name, entries in splits.items()} == {"train": SAMPLES}


def test_a_source_without_meshes_is_converted_with_a_warning(data):
    shutil.rmtree(data.root / "obj")
    assert codes(data.convert().findings) == ["part-absent"]
    assert {name.partition(".")[2] for _, name in tar_members(data.out)} == {"pcd.npy", "json"}


def test_sizes_from_headers_are_those_of_the_members(data):
    other_layouts(data)
    catalog = obj_pcd.ObjPcd().catalog(Request(Listing(locate(data.root))))
    for entry in catalog.splits["train"]:
        sizes = {suffix: size.size for suffix, size in catalog.reader.sizes(entry).items()}
        assert sizes == {name: member_size(one) for name, one in catalog.reader.read(entry).members.items()}


@given(st.lists(st.text("./%2Eé\u0301x\0", max_size=4) | st.text(min_size=200), unique=True, max_size=8))
def test_each_id_has_a_file_name_of_its_own(ids):
    stems = {unicodedata.normalize("NFD", file_stem(name)) for name in ids}
    assert len(stems) == len(ids)
    assert all(
        0 < len(file_stem(name).encode()) <= 240 and not {*"./\0"} & {*file_stem(name)} for name in ids
    )
