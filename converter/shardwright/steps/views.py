"""`views`: depth maps and pictures from cameras around the mesh."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from functools import partial

import numpy as np

from shardwright.codecs.png import encode_png
from shardwright.geometry.render import Renderer, cameras_around
from shardwright.geometry.rng import SampleRng
from shardwright.model.sample import Sample
from shardwright.model.schema import MemberSpec, Role, Schema
from shardwright.model.targets import CAMERAS, DEPTH
from shardwright.steps.colors import surface_colors
from shardwright.steps.mesh_step import MeshStep, Shape

_MAX_COUNT, _MAX_SIZE = 1000, 8192
_BYTES_A_PIXEL, _WORKING_BYTES_A_PIXEL = 5, 40
_PICTURE = re.compile(r"(view|normal)_\d{3}\.png")


@dataclass(frozen=True)
class Views(MeshStep):
    count: int = 8
    size: int = 256
    images: str | None = "shaded"
    """Or "colors" for the surface's own colours without light, or None for no pictures."""
    normals: bool = False
    fov: float = 40
    up: str = "y"

    name = "views"

    def __post_init__(self) -> None:
        self.require_count("count", _MAX_COUNT)
        self.require_count("size", _MAX_SIZE)
        self.require(self.images in ("shaded", "colors", None), "images", '"shaded", "colors" or None')
        self.require_flags("normals")
        self.require_angle("fov", 150)
        self.require(self.up in ("x", "y", "z"), "up", '"x", "y" or "z"')

    def members(self) -> dict[str, MemberSpec]:
        kinds = ["view"] * bool(self.images) + ["normal"] * self.normals
        pictures = {_picture(kind, number) for kind in kinds for number in range(self.count)}
        depth = MemberSpec(Role.BAKED, None, "float32", (self.count, self.size, self.size), of_mesh=True)
        return {
            DEPTH: depth,
            CAMERAS: MemberSpec(Role.BAKED, of_mesh=True),
            **dict.fromkeys(sorted(pictures), MemberSpec(Role.FILE, of_mesh=True)),
        }

    def outdated(self, schema: Schema) -> set[str]:
        """Also the pictures from earlier cameras. Without those, a picture of such a name is the user's."""
        pictures = {s for s in schema if _PICTURE.fullmatch(s) and (schema[s].of_mesh or CAMERAS in schema)}
        return super().outdated(schema) | (pictures - self.members().keys())

    def memory(self) -> int:
        return (_BYTES_A_PIXEL * self.count + _WORKING_BYTES_A_PIXEL) * self.size**2

    def apply(self, sample: Sample, rng: SampleRng) -> Sample:
        self.drop_outdated(sample)
        shape = Shape.of(sample)
        cameras = cameras_around(*shape.mesh, self.count, self.size, self.fov, self.up)
        renderer, pictures = Renderer(*shape.mesh), {}
        depth = np.empty((self.count, self.size, self.size), np.float32)
        for number, camera in enumerate(cameras):
            view = renderer.view(camera, weights=self.images == "colors")
            depth[number] = view.depth
            if self.images == "colors":
                picture = renderer.coloured(view, partial(surface_colors, sample))
                pictures[_picture("view", number)] = encode_png(picture)
            elif self.images:
                pictures[_picture("view", number)] = encode_png(renderer.shaded(view))
            if self.normals:
                pictures[_picture("normal", number)] = encode_png(renderer.normal_map(view))
        described = {
            "intrinsics": [camera.intrinsics() for camera in cameras],
            "camera_to_world": [camera.to_world() for camera in cameras],
        }
        sample.put({DEPTH: shape.stored(depth, "float32"), CAMERAS: json.dumps(described).encode()})
        sample.put(dict(sorted(pictures.items())))
        return sample


def _picture(kind: str, number: int) -> str:
    return f"{kind}_{number:03d}.png"


STEP = Views
