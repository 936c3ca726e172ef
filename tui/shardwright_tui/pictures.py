"""Which pictures a sample's arrays and images give, by what the schema says that they are."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from shardwright import InspectedMember, Role, SampleArrays
from shardwright_tui.drawing import palette
from shardwright_tui.drawing.camera import Array, Pose
from shardwright_tui.drawing.cloud import Cloud, Colouring, by_depth
from shardwright_tui.drawing.colourings import colourings_by, is_rgb, on_own_scale
from shardwright_tui.drawing.images import Images, Layer
from shardwright_tui.drawing.subject import LegendEntry, Subject
from shardwright_tui.drawing.volumes import grid_slices, scattered_slices, voxel_mesh
from shardwright_tui.wording import shown

Picture = tuple[str, Callable[[], Subject]]
"""A title, and what makes the picture."""

_SMALLEST_SIDE = 4


def array_pictures(arrays: SampleArrays, pose: Callable[[], Pose | None]) -> Iterator[Picture]:
    """`pose` gives that of the mesh, so that a cloud or voxels are seen from the same side as it."""
    for name, points in arrays.clouds.items():
        title = "points" if name == "pcd.npy" else _stem(name)
        if (field := _field_at(arrays, name)) is not None:
            yield title, partial(scattered_slices, points, field)
        else:
            yield title, partial(_cloud, arrays, name, pose)
    for name, array in arrays.values.items():
        spec, is_grid = arrays.schema[name], array.ndim == 3 and min(array.shape) >= _SMALLEST_SIDE
        if is_grid and array.dtype == bool:
            yield _stem(name), partial(_voxels, array, pose)
        elif is_grid and spec.has(Role.LENGTH):
            yield _stem(name), partial(grid_slices, array)
        elif spec.has(Role.BAKED) and array.ndim == 3 and array.size and array.dtype.kind in "iuf":
            yield _stem(name), partial(Images, partial(_depth_map, array), range(len(array)))
        elif spec.of_mesh and spec.has(Role.ATTRIBUTE) and not spec.rows and _holds_cells(array):
            yield _stem(name), partial(_voxels, array, pose)


def image_pictures(members: Sequence[InspectedMember]) -> Iterator[Picture]:
    """Images whose names differ only in a number are one stack, such as the views of a shape."""
    stacks = defaultdict(list)
    for member in members:
        if member.kind == "image":
            stacks[re.sub(r"\d+", "*", member.suffix)].append(member)
    for pattern, stack in stacks.items():
        title = pattern if len(stack) > 1 else stack[0].suffix
        yield title, partial(Images, partial(_image, stack), range(len(stack)))


def _cloud(arrays: SampleArrays, name: str, pose: Callable[[], Pose | None]) -> Cloud:
    return Cloud(arrays.clouds[name], pose(), _colourings(arrays, name))


def _voxels(array: Array, pose: Callable[[], Pose | None]) -> Subject:
    return voxel_mesh(np.argwhere(array) if array.ndim == 3 else array, pose())


def _stem(name: str) -> str:
    return name.removesuffix(".npy")


def _holds_cells(array: Array) -> bool:
    return array.shape[1:] == (3,) and array.dtype.kind in "iu"


def _beside(arrays: SampleArrays, cloud: str) -> dict[str, Array]:
    """The other arrays that have a row for each of its points."""
    count, names = len(arrays.values[cloud]), arrays.schema.sharing_rows(cloud)[1:]
    return {name: arrays.values[name] for name in names if arrays.values[name].shape[:1] == (count,)}


def _field_at(arrays: SampleArrays, cloud: str) -> Array | None:
    """The signed distances or the occupancy at these points, if they were drawn in space around a mesh."""
    array, spec = arrays.values[cloud], arrays.schema[cloud]
    if columns := [column for column in spec.columns(Role.LENGTH, array.shape[1]) if column < array.shape[1]]:
        return np.asarray(array[:, columns[0]])
    for name, values in _beside(arrays, cloud).items():
        if (
            cloud != "pcd.npy"
            and values.ndim == 1
            and (values.dtype == bool or arrays.schema[name].has(Role.LENGTH))
        ):
            return values
    return None


def _colourings(arrays: SampleArrays, cloud: str) -> list[Colouring]:
    """A cloud opens in its own colours, or else in those of its classes, or else by depth."""
    first: list[Colouring] = []
    others: list[Colouring] = []
    for name, values in sorted(_beside(arrays, cloud).items(), key=lambda item: not is_rgb(item[1])):
        spec, title = arrays.schema[name], shown(_stem(name.rpartition("/")[2]))
        ways = colourings_by(
            title, values, is_direction=spec.has(Role.DIRECTION), class_names=spec.classes or ()
        )
        (first if is_rgb(values) or spec.classes else others).extend(ways)
    array, spec = arrays.values[cloud], arrays.schema[cloud]
    positions = spec.columns(Role.POSITION, array.shape[1])[:3]
    if rest := [column for column in range(array.shape[1]) if column not in positions]:
        is_direction = spec.has(Role.DIRECTION)
        others += colourings_by(
            "normals" if is_direction else "more columns", array[:, rest], is_direction=is_direction
        )
    return [*first, by_depth, *others]


def _depth_map(stack: Array, number: int, _: int) -> Layer:
    depth = stack[number]
    colours, is_hit = np.zeros(depth.shape, np.int64), depth != 0
    colours[is_hit], legend = on_own_scale(f"{number + 1} of {len(stack)}", depth[is_hit])
    return palette.unpacked(colours).astype(np.uint8), legend


def _image(stack: Sequence[InspectedMember], number: int, _: int) -> Layer:
    place = LegendEntry(f"{number + 1} of {len(stack)}: {shown(stack[number].suffix)}")
    return stack[number].value, [place] if len(stack) > 1 else []
