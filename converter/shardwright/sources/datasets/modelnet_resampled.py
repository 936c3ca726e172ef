"""`modelnet40_normal_resampled`, as PointNet++ publishes it."""

from shardwright.sources.layout.catalog import one_variant
from shardwright.sources.layout.lists import Lists
from shardwright.sources.layout.preset import Preset, named
from shardwright.sources.source import Request


class ModelNetResampled(Preset):
    title = "ModelNet resampled"
    takes = Preset.takes | {"variant"}
    patterns = {"pcd": "{category}/{category}_{id}.txt"}
    id_form = "{category}_{id}"
    marker = "modelnet*_shape_names.txt"
    columns = "x y z nx ny nz"

    def complete(self, lists: Lists, request: Request) -> None:
        names = {
            f"modelnet{values['size']}": path
            for path, values in named(request, "modelnet{size}_shape_names.txt")
        }
        if (variant := one_variant(request, names, max(names, default=None))) is None:
            return
        numbers = {name: number for number, name in enumerate(lists.lines(names[variant]))}
        for found in lists.layout.samples:
            found.labels["label"] = numbers.get(found.labels["category"])
        splits = [
            (split, path)
            for split in ("train", "test")
            for path, _ in named(request, f"{variant}_{split}.txt")
        ]
        lists.layout.said.append(variant)
        lists.split(
            ((split, path, lists.lines(path)) for split, path in splits), expects_all=variant == max(names)
        )


SOURCE = ModelNetResampled
