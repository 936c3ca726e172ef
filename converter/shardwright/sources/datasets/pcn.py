"""PCN: a complete cloud and its partial views for each shape."""

from shardwright.sources.layout.lists import Lists
from shardwright.sources.layout.preset import Preset, named
from shardwright.sources.source import Request


class Pcn(Preset):
    title = "PCN"
    patterns = {
        "pcd": "{split}/complete/{synset}/{id}.pcd",
        "partial_{view}": "{split}/partial/{synset}/{id}/{view}.pcd",
    }
    id_form = "{synset}/{id}"

    def complete(self, lists: Lists, request: Request) -> None:
        names: dict[str, str] = {}
        for path, _ in named(request, "PCN.json"):
            names |= lists.from_json(
                path, lambda own: {one["taxonomy_id"]: one["taxonomy_name"] for one in own}
            )
        lists.name_synsets(names)
        lists.layout.said.append("splits from folders")


SOURCE = Pcn
