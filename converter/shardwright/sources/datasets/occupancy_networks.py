"""The ShapeNet of Occupancy Networks: a cloud, points with their occupancy, voxels and pictures."""

import re

import numpy as np

from shardwright.geometry.checks import as_coordinates
from shardwright.model.sample import ROW_MISMATCH
from shardwright.model.schema import POSITIONS, MemberSpec, Role
from shardwright.sources.layout.lists import Lists
from shardwright.sources.layout.parts import Parts
from shardwright.sources.layout.preset import Preset, named
from shardwright.sources.layout.reader import LayoutReader, arrays_of
from shardwright.sources.obj_pcd import MISSING_ARRAY
from shardwright.sources.source import Fit, Listing, Request

_QUERIES = "points.npy"
_NAME = re.compile(
    r"^['\"]?(\d{8})['\"]?:\s*\n(?:[ \t]+.*\n)*?[ \t]+name:[ \t]*['\"]?([^,'\"\r\n]+)", re.MULTILINE
)


class _Reader(LayoutReader):
    def take(self, parts: Parts, member: str, path: str) -> None:
        if member != "occupancies":
            super().take(parts, member, path)
        elif parts.wants(member):
            arrays = arrays_of(self.bytes_of(path))
            if lacking := {"points", member} - arrays.keys():
                raise MISSING_ARRAY.error(
                    f"it has no array {min(lacking)}", remedy="Download the file again."
                )
            points, inside = as_coordinates(arrays["points"], "points"), arrays[member].reshape(-1)
            if inside.dtype == np.uint8 and len(inside) == -(-len(points) // 8):
                inside = np.unpackbits(inside, count=len(points))
            if len(inside) != len(points):
                cause = f"it has {len(points):,} points, and {len(inside):,} bytes or values of occupancy"
                raise ROW_MISMATCH.error(cause, remedy="Download the file again.")
            parts.members[_QUERIES] = points, POSITIONS
            parts.members["occupancies.npy"] = inside.astype(bool), MemberSpec(Role.ATTRIBUTE, _QUERIES)


class OccupancyNetworks(Preset):
    title = "the ShapeNet of Occupancy Networks"
    reader = _Reader
    patterns = {
        "pcd": "{synset}/{id}/pointcloud.npz",
        "occupancies": "{synset}/{id}/points.npz",
        "voxels.binvox": "{synset}/{id}/model.binvox",
        "view_{view}.jpg": "{synset}/{id}/img_choy2016/{view}.jpg",
        "cameras.npz": "{synset}/{id}/img_choy2016/cameras.npz",
    }
    id_form = "{synset}/{id}"

    def fit(self, listing: Listing) -> Fit:
        # Beside meshes, the arrays are more likely something that was derived from them.
        return min(super().fit(listing), Fit.WEAK if listing.census.basic else Fit.LAYOUT)

    def complete(self, lists: Lists, request: Request) -> None:
        texts = [lists.text(path) for path, _ in named(request, "metadata.yaml")]
        lists.name_synsets(dict(pair for text in texts for pair in _NAME.findall(text)))
        lists.split(
            (split, path, [f"{values['synset']}/{line}" for line in lists.lines(path)])
            for split in ("train", "val", "test")
            for path, values in named(request, f"{{synset}}/{split}.lst")
        )


SOURCE = OccupancyNetworks
