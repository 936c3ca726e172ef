"""The mesh and cloud files of a tree, by sample."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from shardwright.codecs.meshes import EXTENSIONS
from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.model.wording import counted
from shardwright.sources.mesh_folder.layouts import Place, recognise, without_extension
from shardwright.sources.names import Spellings, composed, file_stem
from shardwright.sources.sample_files import File, SampleFiles, stem
from shardwright.sources.source import Listing
from shardwright.storage import lost_folders

UNREAD_FORMAT = FindingKind(
    "unread-format",
    Severity.WARNING,
    "The source holds meshes or clouds in a format that is not read, so they are in no shard.",
    "Export them as OBJ, OFF, PLY, STL or GLB if they belong to the dataset.",
)

SUFFIXES = tuple(f".{extension}" for extension in EXTENSIONS)
_UNREAD = re.compile(
    r"\.(?:3dm|3ds|3mf|abc|blend|dae|drc|e57|fbx|gltf|iges|igs|las|laz|mesh|msh|npz|pcd|pts|step|stp"
    rf"|usd[acz]?|vtk|vtp|wrl|x3d|xyzn|xyzrgb|(?:{'|'.join(EXTENSIONS)})\.(?:gz|bz2|xz|zst|zip))\Z",
    re.IGNORECASE,
)


def is_mesh_file(path: str) -> bool:
    return path.lower().endswith(SUFFIXES) and not path.rpartition("/")[2].startswith(".")


def extension(path: str) -> str:
    return path.rpartition(".")[2].lower()


class MeshFiles(SampleFiles):
    """`by_name` holds one file of each sample, since several there would count as copies of each other."""

    def __init__(self, source: Listing) -> None:
        folder, listing = source.root, source.files.items()
        self.folder, self.suffixes = folder, SUFFIXES
        self.findings = list(lost_folders(folder, listing))
        self._unread = [path for path, _ in listing if _UNREAD.search(path)]
        files = [File(path, *info) for path, info in listing if is_mesh_file(path)]
        self.layout = recognise([file.path for file in files])
        self._by_id: dict[str, list[File]] = {}
        for file in files:
            self._by_id.setdefault(self.place(file.path).id, []).append(file)
        self.by_name = {name: own[:1] for name, own in self._by_id.items()}
        self.spellings = Spellings(self.by_name)

    def place(self, path: str) -> Place:
        return self.layout.places[path]

    def with_companions(self, path: str) -> list[File]:
        """All the files of the sample that this file belongs to."""
        return self._by_id[self.place(path).id]

    def resolve(self, text: str) -> str | None:
        """The id that text stands for. It may add the extension, or leave out folders if that is clear."""
        if text in self.by_name:
            return text
        path = composed(text).replace("\\", "/").removeprefix("./")
        for spelling in (path, path.removeprefix(f"{self.folder.name}/")):
            bare = without_extension(spelling) if is_mesh_file(spelling) else spelling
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
            spellings = [without_extension(path), stem(path), last]
            spellings += [f"{category}{joint}{last}" for joint in "/-_" if category]
            for alias in map(composed, spellings):
                aliases[alias] = name if aliases.get(alias, name) == name else None
        return aliases | {composed(name): name for name in self.by_name}

    def unread_formats(self) -> Iterator[Finding]:
        """One warning a format."""
        first = {extension(path): path for path in reversed(self._unread)}
        for name, count in sorted(Counter(map(extension, self._unread)).items()):
            cause = f".{name} files are not read, which leaves out {counted(count, 'file')}"
            yield UNREAD_FORMAT.finding(cause, file=self.folder / first[name])
