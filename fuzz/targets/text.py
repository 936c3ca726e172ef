"""What people type or save: tables, lists, JSON, filters and patterns."""

import json
from functools import partial

import pyarrow as pa

from fuzz.target import Target
from shardwright.codecs.json_values import parse_json
from shardwright.model.wording import parse_size
from shardwright.reading.expressions import parse_filter
from shardwright.reading.patterns import expand_braces
from shardwright.sources.labels.metadata import parse_metadata, read_metadata
from shardwright.sources.labels.metadata_writer import encode_metadata
from shardwright.sources.splits.lists import read_ids
from shardwright.sources.splits.ratio import parse_split_ratio
from shardwright.storage import locate
from shardwright.stores.objects.kitti import kitti_scenes

IDS = ["a", "7", "é"]
TABLES = [
    b'id,genus,sample_code,weight,ok\na,2.0,"[1, 2]",1.5e3,true\n7,,{},NA,false\n',
    "sep=;\r\nShapes\r\n\r\n;ID;x:json;y\r\n0;é;1;1,5\r\n1;a;null;1.200\r\n".encode("cp1252"),
    'id:json\t*:json\n"""a"""\t{"b": [1]}\n'.encode("utf-16"),
]
TYPED_TABLES = [
    b'[{"id": "a", "genus": 2.0, "x": [NaN]}, {"id": 7}]',
    b'{"id": "a"}\n{"id": "7", "ok": true}\n',
    b'{"a": {"n": 1}, "7": {"id": "7"}}',
    b'{"id": {"0": "a"}, "n": {"0": 1}}',
    b'{"columns": ["id", "n"], "data": [["a", 1]]}',
]
HEADERLESS_TABLES = [b'a,"b, c"\n7,d\n', b'{"a": "b"}', b'[["a", 1]]']
LISTS = [b"a\n7\n", b'Title:\n\n# note\n"a", 7\r\n', b",0\n0,a\n1,7\n", b"a 1\n7 1\n\xe9 2\n"]
SAMPLES = pa.table(
    {
        "id": ["a", "é", None],
        "genus": [0, 2**62, None],
        "area": [0.5, float("inf"), None],
        "watertight": [True, False, None],
        "label.name": ["x", "", None],
    }
)
FILTERS = [
    b"genus >= 3 and not watertight",
    b"(area * 2 - 1) / genus < 1e3 or id in ['a', \"b\"]",
    b"label.name != null and 0 < -genus % 2 <= 1",
]
KITTI_LABEL = b"Car 0.0 0 -1.5 599 156 629 189 1.5 1.6 3.9 1.8 1.5 8.4 0.01\n"
KITTI_CALIBRATION = b"R0_rect: 1 0 0 0 1 0 0 0 1\nTr_velo_to_cam: 0 -1 0 0 0 0 -1 0 1 0 0 0\n"


def typed(parse):
    """The check for text from a command line, which holds any bytes but NUL."""
    return lambda data, _: parse(data.replace(b"\0", b"").decode(errors="surrogateescape"))


def known(text):
    return text if text in IDS else None


def table(data, folder):
    (folder / "metadata.csv").write_bytes(data)
    read = read_metadata(locate(folder / "metadata.csv"), resolve=known, names=IDS)
    if rows := {name: labels for name, labels in read.rows.items() if name not in read.problems}:
        again = parse_metadata(encode_metadata(rows).decode(), "written")
        assert json.dumps(dict(again.rows)) == json.dumps(rows)


def unnamed_table(columns, data, folder):
    """Its format is told from its content."""
    (folder / "table").write_bytes(data)
    json.dumps(dict(read_metadata(locate(folder / "table"), columns=columns).rows))


def id_list(data, folder):
    (folder / "train.txt").write_bytes(data)
    read_ids(locate(folder / "train.txt"), known, names=IDS)


def expression(text):
    assert parse_filter(text).mask(SAMPLES).shape == (len(SAMPLES),)


def kitti(data, folder):
    """A frame's labels, a NUL, and its calibration."""
    labels, _, calibration = data.partition(b"\0")
    for name, content in {
        "velodyne/0.bin": bytes(16),
        "label_2/0.txt": labels,
        "calib/0.txt": calibration,
    }.items():
        (folder / "training" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "training" / name).write_bytes(content)
    [group] = kitti_scenes(locate(folder / "training"), None, 4).groups
    for scene in group.scenes():
        scene.read()


TARGETS = [
    Target("csv", table, lambda: TABLES),
    Target("json-table", partial(unnamed_table, ()), lambda: TYPED_TABLES),
    Target("headerless-table", partial(unnamed_table, ("id", "caption")), lambda: HEADERLESS_TABLES),
    Target("id-list", id_list, lambda: LISTS),
    Target("json", lambda data, _: parse_json(data, finite=True), lambda: [b'{"a": [1.5e3, "\\"[", null]}']),
    Target("expression", typed(expression), lambda: FILTERS),
    Target("braces", typed(expand_braces), lambda: [b"{a,b{1,2}}/x-{000..010}.tar", b"{a..e}{9..1..2}"]),
    Target("size", typed(parse_size), lambda: [b"1.5GiB"]),
    Target("split-ratio", typed(parse_split_ratio), lambda: [b"train=0.9,test=0.1"]),
    Target("kitti", kitti, lambda: [KITTI_LABEL + b"\0" + KITTI_CALIBRATION]),
]
