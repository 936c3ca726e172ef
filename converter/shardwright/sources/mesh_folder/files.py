"""The mesh and cloud files of a tree, by sample."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.model.wording import counted
from shardwright.sources.mesh_folder.formats import (
    BASIC_EXTENSIONS,
    extension,
    is_mesh_file,
    is_sweep,
    without_gzip,
)
from shardwright.sources.mesh_folder.layouts import Place, recognise, without_extension
from shardwright.sources.names import Spellings, composed, file_stem
from shardwright.sources.sample_files import File, SampleFiles, only_path, stem
from shardwright.sources.source import Listing
from shardwright.storage import lost_folders

UNREAD_FORMAT = FindingKind(
    "unread-format",
    Severity.WARNING,
    "The source holds meshes or clouds that are not read, so they are in no shard.",
    "If they belong to the dataset, export them in a format that is read, such as PLY or GLB.",
)

_UNREAD = re.compile(
    r"\.(?:3dm|3ds|3mf|abc|blend|dae|drc|e57|fbx|iges|igs|mesh|msh|npz|step|stp|usd[acz]?|vtk|vtp|wrl|x3d"
    rf"|(?:{'|'.join(BASIC_EXTENSIONS)})\.(?:bz2|xz|zst|zip))\Z",
    re.IGNORECASE,
)
_PASSED_OVER = (
    "Such files are read with --source shape_folder, unless they would take or change the id of another "
    "file. Then move them to a folder of their own."
)


class MeshFiles(SampleFiles):
    """`by_name` holds one file of each sample, since several there would count as copies of each other."""

    def __init__(self, source: Listing, paths: Sequence[str]) -> None:
        """`paths` are the files to read."""
        self.folder, self.suffixes = source.root, tuple({f".{extension(path)}" for path in paths})
        self.findings = list(lost_folders(source.root, source.files.items()))
        self._listed, paths = source.files, sorted(paths)
        layout = recognise(list(map(without_gzip, paths)))
        self.layout = layout = layout._replace(places={p: layout.places[without_gzip(p)] for p in paths})
        others = [path for path in source.files if path not in self.layout.places]
        self.unread = [
            path for path in others if _UNREAD.search(path) or (is_mesh_file(path) and not is_sweep(path))
        ]
        self.by_name = {}
        self._further: dict[str, list[str]] = {}
        for path, (name, _, _) in layout.places.items():
            if name in self.by_name:
                self._further.setdefault(name, []).append(path)
            else:
                self.by_name[name] = only_path(path)
        self.spellings = Spellings(self.by_name)

    def place(self, path: str) -> Place:
        return self.layout.places[path]

    def with_companions(self, first: str) -> list[File]:
        """All the files of the sample whose file in `by_name` this is."""
        paths = [first, *self._further.get(self.place(first).id, ())]
        return [File(path, *self._listed[path]) for path in paths]

    def resolve(self, text: str) -> str | None:
        """The id that text stands for. It may add the extension, or leave out folders if that is clear."""
        if text in self.by_name:
            return text
        path = composed(text).replace("\\", "/").removeprefix("./")
        for spelling in (path, path.removeprefix(f"{self.folder.name}/")):
            bare = (
                without_extension(without_gzip(spelling))
                if spelling.lower().endswith(self.suffixes)
                else spelling
            )
            if found := self._aliases.get(spelling) or self._aliases.get(bare):
                return found
        # `extract` escapes an id to name its file.
        return self._aliases.get(file_stem(text)) or super().resolve(text)

    @cached_property
    def _aliases(self) -> dict[str, str | None]:
        """Other spellings of ids. One that fits two samples gives None."""
        aliases: dict[str, str | None] = {}
        for path, (name, category, _) in self.layout.places.items():
            last = name.rpartition("/")[2]
            spellings = [without_extension(without_gzip(path)), stem(without_gzip(path)), last]
            spellings += [f"{category}{joint}{last}" for joint in "/-_" if category]
            for alias in map(composed, spellings):
                aliases[alias] = name if aliases.get(alias, name) == name else None
        return aliases | {composed(name): name for name in self.by_name}

    def unread_formats(self) -> Iterator[Finding]:
        """One warning a format."""
        first = {extension(path): path for path in reversed(self.unread)}
        for name, count in sorted(Counter(map(extension, self.unread)).items()):
            cause = f".{name} files are not read, which leaves out {counted(count, 'file')}"
            remedy = None
            if is_mesh_file(first[name]):
                cause, remedy = f"passed over {counted(count, f'.{name} file')}", _PASSED_OVER
            yield UNREAD_FORMAT.finding(cause, file=self.folder / first[name], remedy=remedy)
