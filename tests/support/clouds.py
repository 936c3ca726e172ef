"""Cloud files for tests, written without any of the code that reads them."""

import io
import struct

import numpy as np

PCD_ENCODINGS = ("ascii", "binary", "binary_compressed")


def pcd(encoding, **fields):
    """Each field is an array with a row a point."""
    arrays = [np.asarray(array).reshape(len(array), -1) for array in fields.values()]
    header = {
        "VERSION": [0.7],
        "FIELDS": fields,
        "SIZE": [array.itemsize for array in arrays],
        "TYPE": [array.dtype.kind.upper() for array in arrays],
        "COUNT": [array.shape[1] for array in arrays],
        "WIDTH": [len(arrays[0])],
        "HEIGHT": [1],
        "VIEWPOINT": [0, 0, 0, 1, 0, 0, 0],
        "POINTS": [len(arrays[0])],
        "DATA": [encoding],
    }
    text = "# .PCD v0.7\n" + "".join(f"{key} {' '.join(map(str, words))}\n" for key, words in header.items())
    rows = list(zip(*arrays, strict=True))
    if encoding == "ascii":
        return (
            text + "".join(" ".join(str(v) for part in row for v in part) + "\n" for row in rows)
        ).encode()
    if encoding == "binary":
        return text.encode() + b"".join(part.tobytes() for row in rows for part in row)
    plain = b"".join(array.tobytes() for array in arrays)
    packed = lzf(plain)
    return text.encode() + struct.pack("<II", len(packed), len(plain)) + packed


def lzf(data):
    """Greedy and slow, with short, long and overlapping matches."""
    packed, at = bytearray(), 0
    while at < len(data):
        source = data.rfind(data[at : at + 3], max(0, at - 8192), at + 2) if at + 3 <= len(data) else -1
        if source < 0:
            literal = data[at : at + 2]
            packed += bytes([len(literal) - 1]) + literal
            at += len(literal)
            continue
        size = 3
        while size < 264 and at + size < len(data) and data[source + size] == data[at + size]:
            size += 1
        high, low = divmod(at - source - 1, 256)
        packed += bytes([size - 2 << 5 | high, low] if size < 9 else [7 << 5 | high, size - 9, low])
        at += size
    return bytes(packed)


def las(positions, *, compressed=False, point_format=7, **dimensions):
    """With steps of a millimetre."""
    import laspy

    header = laspy.LasHeader(point_format=point_format, version="1.4" if point_format > 3 else "1.2")
    header.scales, header.offsets = [0.001] * 3, np.floor(np.min(positions, axis=0))
    for name in [name for name in dimensions if name not in header.point_format.dimension_names]:
        header.add_extra_dim(laspy.ExtraBytesParams(name, dimensions[name].dtype))
    tile = laspy.LasData(header)
    tile.x, tile.y, tile.z = np.transpose(positions)
    for name, values in dimensions.items():
        tile[name] = values
    tile.write(file := io.BytesIO(), do_compress=compressed)
    return file.getvalue()


def table(rows, separator=" "):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows).encode()


def splats(positions, sizes):
    """A Gaussian splat PLY of degree 1."""
    counts = {"f_dc": 3, "f_rest": 9, "scale": 3, "rot": 4}
    names = [
        "x",
        "y",
        "z",
        "opacity",
        *(f"{name}_{n}" for name, count in counts.items() for n in range(count)),
    ]
    rows = np.tile(np.arange(len(names), dtype="<f4"), (len(positions), 1))
    rows[:, :3], rows[:, 16:19] = positions, np.log(sizes)
    properties = "".join(f"property float {name}\n" for name in names)
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {len(rows)}\n{properties}end_header\n"
    return header.encode() + rows.tobytes()
