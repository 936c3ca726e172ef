"""ShapeNet55, as PoinTr, Point-BERT and ULIP use it."""

from typing import Any

from shardwright.sources.layout.catalog import one_variant
from shardwright.sources.layout.lists import Lists
from shardwright.sources.layout.preset import Preset, named
from shardwright.sources.source import Request


class ShapeNet55(Preset):
    title = "ShapeNet55"
    takes = Preset.takes | {"variant"}
    patterns = {"pcd": "shapenet_pc/{synset}-{id}.npy"}
    id_form = "{synset}-{id}"

    def complete(self, lists: Lists, request: Request) -> None:
        names: dict[str, str] = {}
        for path, _ in named(request, "taxonomy.json"):
            names |= lists.from_json(path, _first_names)
        lists.name_synsets(names)
        # ShapeNet-34 and ShapeNet-Unseen21 are other lists of the same files.
        found = [
            (path, values)
            for path, values in named(request, "{folder}/{split}.txt")
            if values["split"] in ("train", "test")
        ]
        folders = list(dict.fromkeys(values["folder"] for _, values in found))
        whole = "ShapeNet-55" if "ShapeNet-55" in folders else folders[0] if len(folders) == 1 else None
        variant = one_variant(request, folders, whole)
        chosen = [(values["split"], path) for path, values in found if values["folder"] == variant]
        chosen = chosen or [(s, f"{s}.txt") for s in ("train", "test") if f"{s}.txt" in request.listing.files]
        lists.split(
            (
                (split, path, [line.removesuffix(".npy") for line in lists.lines(path)])
                for split, path in chosen
            ),
            expects_all=variant == whole,
        )


def _first_names(taxonomy: list[dict[str, Any]]) -> dict[str, str]:
    return {entry["synsetId"]: entry["name"].partition(",")[0] for entry in taxonomy}


SOURCE = ShapeNet55
