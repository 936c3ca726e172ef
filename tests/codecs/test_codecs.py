import io
import struct
import sys
import zlib

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from shardwright import DataError, UsageError
from shardwright.codecs.members import IMAGE_FORMATS, PICKLES, decode_member, encode_member
from shardwright.codecs.npy import member_buffers
from tests.support import codes
from tests.support.tars import npy, plain

PIXELS = np.arange(24, dtype="u1").reshape(2, 4, 3)
ARRAY = np.asfortranarray(np.arange(6, dtype=">i2").reshape(2, 3))


def saved(save):
    file = io.BytesIO()
    save(file)
    return file.getvalue()


CASES = {
    "txt": ("é\r\n".encode(), "é\r\n"),
    "a.b.TEXT": (b"", ""),
    "cls": (b"-12\n", -12),
    "cls2": (b"3", 3),
    "json": (b'{"a": [1, null]}', {"a": [1, None]}),
    "pcd.npy": (npy(ARRAY), ARRAY),
    "npz": (saved(lambda file: np.savez_compressed(file, a=ARRAY, b=PIXELS)), {"a": ARRAY, "b": PIXELS}),
    "mp": (msgpack.packb({1: [b"x", "y"]}), {1: [b"x", "y"]}),
    "png": (saved(lambda file: Image.fromarray(PIXELS).save(file, "PNG")), PIXELS),
    "ppm": (b"P6 4 2 255\n" + PIXELS.tobytes(), PIXELS),
    "pgm": (b"P2 2 1 255\n7 9\n", np.array([[7, 9]], "u1")),
    "pnm": (b"P5 1 1 255\n\x05", np.array([[5]], "u1")),
    "npy.bin": (b"\0\xff", b"\0\xff"),
}


@pytest.mark.parametrize("suffix", CASES)
def test_decoding_goes_by_the_last_extension_and_encoding_undoes_it(suffix):
    data, value = CASES[suffix]
    assert plain(decode_member(suffix, data)) == plain(value)
    encoded = b"".join(member_buffers(encode_member(suffix, value)))
    assert plain(decode_member(suffix, encoded)) == plain(value)


def test_arrays_from_bytes_are_writable():
    arrays = [decode_member(suffix, CASES[suffix][0]) for suffix in ("pcd.npy", "png")]
    assert all(one.flags.writeable for one in (*arrays, *decode_member("npz", CASES["npz"][0]).values()))


def test_bitmaps_jpegs_and_pil_images():
    assert decode_member("pbm", b"P1 2 1\n1 0\n").tolist() == [[False, True]]
    grey = np.full((8, 8, 3), 128, "u1")
    for suffix in ("jpg", "jpeg"):
        data = encode_member(suffix, grey)
        assert Image.open(io.BytesIO(data)).format == "JPEG"
        assert np.array_equal(decode_member(suffix, data), grey)
    assert decode_member("png", CASES["png"][0], images="pil").getpixel((1, 0)) == (3, 4, 5)


def test_a_palette_image_gives_its_indices_as_masks_need():
    image = Image.fromarray(np.array([[0, 2]], "u1"))
    image.putpalette([9, 9, 9, 8, 8, 8, 7, 7, 7])
    assert decode_member("png", saved(lambda file: image.save(file, "PNG"))).tolist() == [[0, 2]]


def test_a_huge_image_is_refused_from_its_header():
    data = bytearray(CASES["png"][0])
    data[16:24] = struct.pack(">II", 9000, 9000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(DataError, match="9,000 by 9,000"):
        decode_member("png", data)


@pytest.mark.parametrize("extension", sorted(PICKLES))
def test_pickles_are_refused(extension):
    with pytest.raises(DataError) as caught:
        decode_member(f"x.{extension.upper()}", b"I1\n.")
    assert codes(caught.value.findings) == ["pickle-refused"]


def test_an_array_of_objects_is_never_unpickled():
    with pytest.raises(DataError, match="pickled"):
        decode_member("npy", npy(np.array([{}])))


def test_a_tensor_without_torch_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(UsageError, match="'torch' extra"):
        decode_member("pt", b"", allow_pickle=True)


@pytest.mark.parametrize(
    ("suffix", "value"),
    [("cls", 1.5), ("txt", 1), ("bin", [1]), ("json", {1}), ("npy", [{}]), ("png", np.zeros((2, 2)))],
)
def test_a_value_that_does_not_suit_its_suffix(suffix, value):
    with pytest.raises(DataError) as caught:
        encode_member(suffix, value)
    assert caught.value.findings[0].member == suffix


@given(st.sampled_from(sorted({*CASES, *IMAGE_FORMATS})), st.integers(0, 200), st.binary(max_size=8))
def test_damage_gives_a_value_or_a_finding_that_names_the_member(suffix, position, noise):
    data = CASES.get(suffix, CASES["png"])[0]
    try:
        decode_member(suffix, data[:position] + noise + data[position + 4 :])
    except DataError as error:
        assert error.findings[0].member == suffix  # noqa: PT017
