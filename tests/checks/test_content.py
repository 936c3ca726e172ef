"""One thing wrong in one sample gives one finding, which names that sample and member."""

import io
import os
import pickle

import numpy as np
import pytest

from shardwright import UsageError, validate
from tests.support import codes, meshes
from tests.support.shards import files_of, image, npy, places, tetrahedra, tetrahedron, write_tar


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


@pytest.fixture
def check(tmp_path):
    return lambda files, **options: validate(write_tar(tmp_path / "a.tar", files), **options).findings


@pytest.mark.parametrize(
    ("member", "change", "code", "words"),
    [
        ("vertices.npy", lambda v: v.astype("f8"), "odd-dtype", "float64, where most have float32"),
        ("vertices.npy", lambda v: v.astype(">f4"), "odd-dtype", ">f4"),
        ("faces.npy", lambda f: f.astype("i8"), "odd-dtype", "int64"),
        ("pcd.npy", lambda p: p.T, "odd-shape", "(n, 100), where most have (n, 3)"),
        ("pcd.npy", lambda p: p.ravel(), "odd-shape", "(n,)"),
        ("pcd.npy", lambda p: p[:, :2], "odd-shape", "(n, 2)"),
        ("pcd.npy", lambda p: p[:99], "odd-cloud-size", "99 points"),
        ("pcd.npy", lambda p: p[:0], "odd-cloud-size", "0 points"),
        ("pcd.npy", lambda p: changed(p, (17, 1), np.nan), "not-finite", "row 17"),
        ("vertices.npy", lambda v: changed(v, (3, 0), np.inf), "not-finite", "infinity"),
        ("faces.npy", lambda f: f + 1, "index-out-of-range", "index 4"),
        ("faces.npy", lambda f: changed(f, (2, 2), -1), "index-out-of-range", "index -1"),
        ("pcd.npy", lambda p: p * 1.05, "points-off-mesh", "from the mesh"),
        ("pcd.npy", lambda p: p * 0.9, "points-off-mesh", "from the mesh"),
        ("pcd.npy", lambda p: changed(p, 2, [9, 0, 0]), "points-off-mesh", "row 2"),
        ("pcd.npy", lambda p: npy(p)[:-4], "damaged-array", ""),
        ("json", lambda j: j | {"genus": 2}, "label-disagrees", "label is 2, but the mesh gives 0"),
        ("json", lambda j: j | {"components": "3"}, "label-disagrees", "components"),
        ("json", lambda j: j | {"id": "s4"}, "id-disagrees", "'s4'"),
        ("json", lambda j: b'{"genus": ', "invalid-json", ""),
    ],
)
def test_a_mesh_sample(check, member, change, code, words):
    samples = tetrahedra(range(5))
    samples["s2"][member] = change(samples["s2"][member])
    findings = check(samples)
    assert places(findings) == [(code, "s2", member)]
    assert words in findings[0].cause
    assert check(samples, quick=True) == []


@pytest.mark.parametrize(
    "change",
    [
        lambda s: s | {"vertices.npy": s["vertices.npy"] + 1e6, "pcd.npy": s["pcd.npy"] + 1e6},
        lambda s: s | {"vertices.npy": s["vertices.npy"] * 1e-9, "pcd.npy": s["pcd.npy"] * 1e-9},
        lambda s: s | {"pcd.npy": s["pcd.npy"].astype("f2"), "faces.npy": s["faces.npy"].astype("u2")},
        lambda s: s | {"pcd.npy": np.asfortranarray(s["pcd.npy"].astype(">f8"))},
        lambda s: s | {"pcd.npy": np.hstack([s["pcd.npy"]] * 2)},
        lambda s: s | {"faces.npy": s["faces.npy"][:0], "pcd.npy": s["pcd.npy"] + 5},
        lambda s: s | {"faces.npy": np.array([[0, 1, 2, 3], [0, 1, 2, -1]])},
        lambda s: s | {"json": {"id": 1, "genus": None, "components": "many"}},
        lambda s: s | {"json": [1, 2]},
        lambda s: {"pcd.npy": s["pcd.npy"]},
    ],
)
def test_other_conventions_are_sound_when_all_samples_share_them(check, change):
    findings = check({key: change(sample) for key, sample in tetrahedra(range(5)).items()})
    assert [finding for finding in findings if not finding.is_note] == []


def test_indices_are_checked_for_quads_and_for_coloured_vertices(check):
    vertices, faces = tetrahedron(0)["vertices.npy"], tetrahedron(0)["faces.npy"]
    quads = {"vertices.npy": vertices, "faces.npy": np.array([[1, 2, 3, 4]])}
    coloured = {"vertices.npy": np.hstack([vertices] * 2), "faces.npy": faces + 1}
    for sample in (quads, coloured):
        assert places(check({"a": sample})) == [("index-out-of-range", "a", "faces.npy")]


def npz(**arrays):
    np.savez_compressed(file := io.BytesIO(), **arrays)
    return file.getvalue()


@pytest.mark.parametrize(
    ("suffix", "sound", "bad", "code"),
    [
        ("jpg", image("JPEG"), image("JPEG")[:-300], "undecodable-member"),
        ("png", image("PNG"), image("PNG")[:-300], "undecodable-member"),
        ("left.webp", image("WEBP"), image("WEBP")[:-100], "undecodable-member"),
        ("jpg", image("PNG"), b"<html>404</html>", "undecodable-member"),
        ("txt", "é".encode(), "é".encode("latin-1"), "undecodable-member"),
        ("cls", b"12\n", b"cat", "undecodable-member"),
        ("mp", b"\x92\x01\x02", b"\x92\x01", "undecodable-member"),
        ("pkl", pickle.dumps([1]), pickle.dumps([1])[:-1], "undecodable-member"),
        ("npz", npz(a=np.ones(4)), npz(a=np.full(4, np.nan)), "not-finite"),
        ("npz", npz(a=np.ones(4)), npz(a=np.ones(4, "f4")), "odd-dtype"),
        ("emb.npy", np.ones(768), np.ones(512), "odd-length"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_image_text_and_array_samples(check, suffix, sound, bad, code):
    samples = {f"k{number}": {suffix: bad if number == 3 else sound} for number in range(6)}
    assert places(check(samples)) == [(code, "k3", suffix)]


def test_lengths_that_vary_by_design_are_sound(check):
    samples = {
        f"k{n}": {
            "tokens.npy": np.arange(n + 1),
            "mel.npy": np.ones((80, 100 + n)),
            "name.npy": np.array("x" * n),
        }
        for n in range(8)
    }
    assert check(samples) == []


def test_no_pickle_is_loaded(check, tmp_path):
    class Marks:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "loaded"),)

    findings = check({"a": {"pkl": pickle.dumps(Marks()), "npy": np.array([Marks()])}})
    assert [(finding.member, finding.is_error) for finding in findings] == [("npy", True)]
    assert not (tmp_path / "loaded").exists()


def captioned(count):
    return {f"k{number}": {"jpg": image("JPEG"), "txt": b"a cat"} for number in range(count)}


@pytest.mark.parametrize("quick", [False, True])
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda f: f[1:], ("missing-member", "k0", "jpg")),
        (lambda f: [*f[:3], ("k1.bak", b""), *f[3:]], ("extra-member", "k1", "bak")),
        (lambda f: [*f[:4], f[3], *f[4:]], ("duplicate-member", "k1", "txt")),
        (lambda f: [*f[:3], *f[4:], f[3]], ("scattered-members", "k1", "txt")),
        (lambda f: [*f, *f[2:4]], ("duplicate-key", "k1", None)),
        (lambda f: [("k0.png", image()), *f[1:]], ("odd-image-format", "k0", "png")),
    ],
)
def test_member_sets_are_held_to_the_majority(check, change, expected, quick):
    assert places(check(change(files_of(captioned(4))), quick=quick)) == [expected]


def test_named_members_overrule_the_majority(check):
    samples = captioned(3)
    samples["k1"]["mask.png"] = image()
    assert places(check(samples, members="jpg,txt,mask.png")) == [
        ("missing-member", "k0", "mask.png"),
        ("missing-member", "k2", "mask.png"),
    ]
    assert codes(check(samples, members=["jpg", "mask.png?"])) == ["extra-member"]
    for typed in ("jpg,txt,mask.png?", " .JPG; *.txt  mask?, ", ["jpg,txt", "mask?", "json?"]):
        assert check(samples, members=typed) == []
    with pytest.raises(UsageError, match="names no member"):
        check(samples, members=" , ")


def test_meshes_in_other_members_are_checked(check):
    mesh = io.BytesIO()
    np.savez(mesh, vertices=np.zeros((3, 3)), faces=[[0, 1, 3]])
    members = {"npz": mesh.getvalue(), "ply": b"junk", "obj": b"", "off": meshes.off()}
    members |= {"pcd.npy": npy(np.zeros((5, 3))), "normals.npy": npy(np.zeros((2, 3)))}
    findings = check({"a": members})
    assert {finding.member: finding.code for finding in findings} == {
        "npz": "index-out-of-range",
        "ply": "damaged-mesh",
        "obj": "no-geometry",
        "normals.npy": "wrong-shape",
    }
