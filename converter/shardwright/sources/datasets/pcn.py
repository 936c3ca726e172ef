"""PCN: a complete cloud and its partial views for each shape."""

from typing import Any

from shardwright.model.findings import FindingKind, Severity
from shardwright.model.wording import counted
from shardwright.sources.gather import MISSING_FILE
from shardwright.sources.layout.lists import Lists
from shardwright.sources.layout.patterns import CLOUD
from shardwright.sources.layout.preset import Preset, named
from shardwright.sources.source import Request

LISTED_ABSENT = FindingKind(
    "listed-absent",
    Severity.WARNING,
    "A dataset's own index names samples that the download does not have.",
    "Download the rest, unless you meant to take only a part.",
)

_ADD_IT = "Add its views. --on-error skip converts the rest."


class Pcn(Preset):
    title = "PCN"
    patterns = {
        "pcd": "{split}/complete/{synset}/{id}.pcd",
        "partial_{view}": "{split}/partial/{synset}/{id}/{view}.pcd",
    }
    id_form = "{synset}/{id}"

    def complete(self, lists: Lists, request: Request) -> None:
        names, samples = dict[str, str](), lists.layout.samples
        with_views = {found.split for found in samples if len(found.files) > 1}
        for found in samples:
            if found.split in with_views and [member for member, _ in found.files] == [CLOUD]:
                file = request.root / found.files[0][1]
                cause = "it has no partial view, as other samples of its split have"
                found.problems += (MISSING_FILE.finding(cause, sample=found.id, file=file, remedy=_ADD_IT),)
        held = {found.id for found in samples}
        for path, _ in named(request, "PCN.json"):
            names |= lists.from_json(
                path, lambda own: {one["taxonomy_id"]: one["taxonomy_name"] for one in own}
            )
            if absent := [name for name in lists.from_json(path, _ids) if name not in held]:
                cause = f"it names {counted(len(absent), 'shape')} without files, such as {absent[0]}"
                lists.layout.findings.append(LISTED_ABSENT.finding(cause, file=request.root / path))
        lists.name_synsets(names)
        lists.layout.said.append("splits from folders")


def _ids(classes: list[dict[str, Any]]) -> list[str]:
    splits = ("train", "val", "test")
    return [
        f"{one['taxonomy_id']}/{name}" for one in classes for split in splits for name in one.get(split, ())
    ]


SOURCE = Pcn
