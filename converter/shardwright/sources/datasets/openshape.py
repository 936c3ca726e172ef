"""OpenShape, and any other folder of .npy files that each hold a dict with a cloud."""

from shardwright.codecs.plain_pickle import saved_dict_start
from shardwright.sources.census import spread, start_of
from shardwright.sources.layout.catalog import Layout, LayoutSource, one_variant
from shardwright.sources.layout.lists import Lists
from shardwright.sources.layout.patterns import CLOUD, Found, preset
from shardwright.sources.layout.preset import named
from shardwright.sources.sample_files import stem
from shardwright.sources.source import Fit, Listing, Request

_LOOKS = 3


class OpenShape(LayoutSource):
    title = "OpenShape"
    takes = LayoutSource.takes | {"variant"}

    def fit(self, listing: Listing) -> Fit:
        paths = _shapes(listing)
        looked_at = spread(paths, _LOOKS) if 2 * len(paths) > len(listing.census.shapes) else ()
        dicts = sum(bool(saved_dict_start(start_of(listing.root / path))) for path in looked_at)
        return Fit.LAYOUT if 2 * dicts > len(looked_at) else Fit.NONE

    def shows_archive(self, path: str) -> bool:
        folders = ("000-*", "ShapeNet/**", "3D-FUTURE/**", "ABO/**")
        return path.count(".") - path.startswith("./") == 1 and any(
            preset(f"{folder}/*.npy").first([path]) for folder in folders
        )

    def find(self, request: Request) -> Layout:
        paths = _shapes(request.listing)
        lists = Lists(request, [Found(path.removesuffix(".npy"), [(CLOUD, path)]) for path in paths])
        layout, by_name = lists.layout, {stem(path): path.removesuffix(".npy") for path in paths}
        layout.passed_over = [path for path, _ in named(request, "meta_data/**/*")]
        # Its lists are overlapping selections, of which the one of LVIS also has classes.
        own = {values["name"]: path for path, values in named(request, "meta_data/split/**/{name}.json")}
        if "lvis" in own:
            classes = lists.from_json(own["lvis"], lambda rows: {row["id"]: row["category"] for row in rows})
            for found in layout.samples:
                found.labels["category"] = classes.get(found.id.rpartition("/")[2])
            layout.said.append("class names from lvis.json")
        if variant := one_variant(request, own):
            names = lists.from_json(own[variant], lambda rows: [str(row["id"]) for row in rows])
            split = "train" if variant.startswith("train") else "test"
            lists.split(
                [(split, own[variant], [by_name.get(name, name) for name in names])], expects_all=False
            )
        return layout


def _shapes(listing: Listing) -> list[str]:
    return [path for path in listing.census.shapes if path.endswith(".npy") and "meta_data/" not in path]


SOURCE = OpenShape
