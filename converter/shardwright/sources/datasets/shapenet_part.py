"""ShapeNetPart with normals: a table of position, normal and part for each shape."""

from typing import ClassVar

from shardwright.sources.layout.lists import Lists
from shardwright.sources.layout.preset import Preset, named
from shardwright.sources.source import Request


class ShapeNetPart(Preset):
    title = "ShapeNetPart with normals"
    patterns = {"pcd": "{synset}/{id}.txt"}
    id_form = "{synset}/{id}"
    marker = "synsetoffset2category.txt"
    columns: ClassVar[str | None] = "x y z nx ny nz segment"

    def complete(self, lists: Lists, request: Request) -> None:
        lines = [
            line.split()
            for path, _ in named(request, "synsetoffset2category.txt")
            for line in lists.lines(path)
        ]
        lists.name_synsets({words[-1]: " ".join(words[:-1]) for words in lines})
        lists.split(
            (values["split"], path, lists.from_json(path, _ids))
            for path, values in named(request, "train_test_split/shuffled_{split}_file_list.json")
        )


def _ids(entries: list[str]) -> list[str]:
    return ["/".join(entry.split("/")[-2:]) for entry in entries]


SOURCE = ShapeNetPart
