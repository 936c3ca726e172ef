"""LAS and LAZ, through laspy. Points are read in chunks, so that only what is kept fills memory."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.attributes import sources_of, to_attributes
from shardwright.codecs.meshes.mesh import DAMAGED_MESH, NO_GEOMETRY, Mesh, ReadOptions, named_normals
from shardwright.codecs.npy import check_array_size
from shardwright.geometry.checks import as_coordinates
from shardwright.geometry.origin import Origin, origin_if_far
from shardwright.model.findings import FindingKind, Severity

NO_LAZ_DECODER = FindingKind(
    "no-laz-decoder",
    Severity.ERROR,
    "LAZ files need the package lazrs, which is not installed by itself where it has no wheel.",
    "Run `pip install lazrs`, which then needs a Rust compiler, or unpack the files to LAS.",
)

_CHUNK_BYTES = 16 << 20
_CHUNK_POINTS = 1 << 18
_START = struct.Struct("<4s92xII")
"""The signature, where the points start, and the count of variable-length records before them."""
_SHORTEST_RECORD = 54
_FIRST_ITEM = 34
"""The byte at which the LASzip record starts to list the parts of a point."""
_STORED_TYPES = {"intensity": np.dtype(np.float32), "classification": np.dtype(np.int32)}
_LAYERS = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}
"""By point format: how many parts of a point LAZ compresses apart from each other."""


def read(data: bytes, options: ReadOptions) -> Mesh:
    import laspy

    _check_start(data)
    with _as_damage():
        reader = laspy.open(io.BytesIO(data), laz_backend=laspy.LazBackend.Lazrs, read_evlrs=False)
        header, empty = reader.header, laspy.ScaleAwarePointRecord.zeros(0, header=reader.header)
        shapes = {name: np.asarray(empty[name]) for name in header.point_format.dimension_names}
    del shapes["X"], shapes["Y"], shapes["Z"]
    if header.are_points_compressed and not laspy.LazBackend.Lazrs.is_available():
        raise NO_LAZ_DECODER.error("the points are compressed, and lazrs is not installed")
    _check_count(data, header)
    wanted = sources_of(shapes, options.attributes)
    if options.normals:
        wanted = list(dict.fromkeys([*wanted, *sources_of(shapes, ("normals",))]))
    count = header.point_count
    for name in wanted:
        check_array_size(count * shapes[name].itemsize * int(np.prod(shapes[name].shape[1:])))

    steps = np.empty((count, 3), np.int32)
    # Reading straight into the type that is stored saves a copy of the largest columns.
    dtypes = {name: shapes[name].dtype for name in wanted} | _STORED_TYPES
    columns = {name: np.empty((count, *shapes[name].shape[1:]), dtypes[name]) for name in wanted}
    done = 0
    with _as_damage():
        for chunk in reader.chunk_iterator(_CHUNK_BYTES // header.point_format.size):
            rows = slice(done, done := done + len(chunk))
            for axis, name in enumerate("XYZ"):
                steps[rows, axis] = chunk[name]
            for name, column in columns.items():
                column[rows] = chunk[name]
    if done != count:
        raise DAMAGED_MESH.error(f"the header states {count:,} points, but the file holds {done:,}")

    vertices, origin = _positions_in_place(steps, header.scales, header.offsets)
    normals = named_normals(columns) if options.normals else None
    mesh = Mesh(vertices, np.empty((0, 3), np.int32), normals, origin=origin)
    return mesh.having(to_attributes(shapes | columns, options.attributes))


def check_size(start: bytes) -> None:
    """Refuse a cloud past the limit, from the first 255 bytes of its file."""
    if start.startswith(b"LASF"):
        check_array_size(
            12 * int.from_bytes(start[247:255] if start[25:26] >= b"\4" else start[107:111], "little")
        )


def _check_start(data: bytes) -> None:
    """laspy trusts these numbers, and would loop over billions of records that are not there."""
    signature, start, records = _START.unpack(data[: _START.size].ljust(_START.size))
    if signature != b"LASF":
        raise DAMAGED_MESH.error("the file does not start with `LASF`")
    if not records * _SHORTEST_RECORD <= start <= len(data):
        raise DAMAGED_MESH.error("the header states more than the file holds")


def _check_count(data: bytes, header: Any) -> None:
    """A writer that was stopped leaves a count that is too small, and laspy would read only that many."""
    count, start = header.point_count, header.offset_to_point_data
    if header.are_points_compressed:
        least, most = _compressed_counts(data, header)
    else:
        after_points = (header.start_of_first_evlr, header.start_of_waveform_data_packet_record)
        end = min((at for at in after_points if start < at < len(data)), default=len(data))
        most = (end - start) // header.point_format.size
        least = most if data[start + count * header.point_format.size : end].strip(b"\0") else 0
    if not least <= count <= most:
        held = f"{most:,}" if least in (0, most) else f"{least:,} to {most:,}"
        raise DAMAGED_MESH.error(f"the header states {count:,} points, but the file holds {held}")
    if not count:
        raise NO_GEOMETRY.error("the file holds no vertex")
    check_array_size(count * 12)


def _compressed_counts(data: bytes, header: Any) -> tuple[int, int]:
    """The fewest and the most points that the chunks of a LAZ file can hold."""
    start = header.offset_to_point_data
    table = int.from_bytes(data[start : start + 8], "little", signed=True)
    if table == -1:  # A writer that cannot seek puts the table's place at the end.
        table = int.from_bytes(data[-8:], "little", signed=True)
    chunks = int.from_bytes(data[table + 4 : table + 8], "little")
    # lazrs sets memory aside for as many chunks as the file states, and aborts the process if it cannot.
    if not start < table <= len(data) - 8 or chunks > table - start:
        raise DAMAGED_MESH.error("the table of compressed chunks is damaged, or the file is cut short")
    with _as_damage():
        import lazrs

        file = io.BytesIO(data)
        file.seek(start)
        record = lazrs.LazVlr(header.vlrs.get("LasZipVlr")[0].record_data)
        usual = lazrs.LazVlr.new_for_compression(header.point_format.id, header.point_format.num_extra_bytes)
        if _items(record) != _items(usual):
            raise ValueError("the compressed points are not of the format that the header states")
        listed = lazrs.read_chunk_table(file, record)
    if header.point_format.id in _LAYERS:
        count = sum(_layered_counts(data, header, [size for _, size in listed]))
        return count, count
    counts = [points for points, size in listed if size >= record.item_size()]
    if record.uses_variable_size_chunks() or not counts:
        return sum(counts), sum(counts)
    return sum(counts[:-1]) + 1, sum(counts)


def _items(record: Any) -> list[tuple[int, ...]]:
    """The type and size of each part of a compressed point. lazrs goes by these, and not by the header."""
    return list(struct.iter_unpack("<HH2x", record.record_data()[_FIRST_ITEM:]))


def _layered_counts(data: bytes, header: Any, sizes: list[int]) -> Iterator[int]:
    """Such a chunk holds its first point, its count and the sizes of its layers, which lazrs would trust."""
    at, point = header.offset_to_point_data + 8, header.point_format
    numbers = struct.Struct(f"<{point.size}x{1 + _LAYERS[point.id] + point.num_extra_bytes}I")
    for size in sizes:
        if size >= numbers.size:
            count, *layers = numbers.unpack(data[at : at + numbers.size].ljust(numbers.size, b"\xff"))
            if numbers.size + sum(layers) != size or at + size > len(data):
                raise DAMAGED_MESH.error(f"the compressed chunk at byte {at:,} is damaged")
            yield count
        at += size


def _positions_in_place(
    steps: NDArray[np.int32], scales: NDArray[np.float64], offsets: NDArray[np.float64]
) -> tuple[NDArray[np.float32], Origin | None]:
    """The bounds come from the points, since those in a header are often wrong."""
    corners = np.array([[end(column) for column in steps.T] for end in (np.min, np.max)]) * scales + offsets
    origin = origin_if_far(as_coordinates(corners, "corners of the cloud"))
    positions = steps.view(np.float32)
    for start in range(0, len(steps), _CHUNK_POINTS):
        rows = slice(start, start + _CHUNK_POINTS)
        positions[rows] = steps[rows] * scales + (offsets - (origin or 0))
    return positions, origin


@contextmanager
def _as_damage() -> Iterator[None]:
    """laspy has many ways to reject a file, and a panic in lazrs is not even an `Exception`."""
    try:
        yield
    except MemoryError:
        raise
    except BaseException as error:
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        raise DAMAGED_MESH.error(
            f"laspy cannot read it: {str(error)[:200] or type(error).__name__}"
        ) from None
