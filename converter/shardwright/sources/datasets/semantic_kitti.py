"""SemanticKITTI: sweeps of four float32 columns, and their packed labels."""

import numpy as np

from shardwright.codecs.meshes.mesh import DAMAGED_MESH
from shardwright.sources.layout.lists import Lists
from shardwright.sources.layout.parts import Parts
from shardwright.sources.layout.patterns import CLOUD
from shardwright.sources.layout.preset import Preset
from shardwright.sources.layout.reader import LayoutReader
from shardwright.sources.source import Request

_POINT_BYTES = 16


class _Reader(LayoutReader):
    def take(self, parts: Parts, member: str, path: str) -> None:
        data = self.bytes_of(path)
        if member != CLOUD:
            self.take_packed_labels(parts, data, path)
            return
        if len(data) % _POINT_BYTES:
            raise DAMAGED_MESH.error(
                f"its {len(data):,} bytes are no whole number of {_POINT_BYTES}-byte points"
            )
        table = np.frombuffer(data, "<f4").reshape(-1, 4)
        parts.positions = table[:, :3]
        parts.add_array("intensity", table[:, 3], self.root / path)


class SemanticKitti(Preset):
    title = "SemanticKITTI"
    reader = _Reader
    patterns = {
        "pcd": "sequences/{sequence}/velodyne/{id}.bin",
        "segment": "sequences/{sequence}/labels/{id}.label",
    }
    id_form = "{sequence}/{id}"
    passes_over = ("sequences/*/voxels/*",)

    def complete(self, lists: Lists, request: Request) -> None:
        for found in lists.layout.samples:
            if (sequence := found.labels["sequence"]).isdecimal():
                found.split = "val" if int(sequence) == 8 else "train" if int(sequence) <= 10 else "test"
        lists.layout.said.append("splits by sequence")


SOURCE = SemanticKitti
