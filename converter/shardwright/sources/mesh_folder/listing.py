"""The catalog of a tree of meshes: every sample's id, labels and split, found without opening one."""

from __future__ import annotations

import json
from array import array
from collections import Counter
from collections.abc import Sequence

import xxhash

from shardwright.model.findings import Finding, FindingKind, Severity
from shardwright.model.wording import counted
from shardwright.sources.attributes import attribute_settings
from shardwright.sources.base import Catalog, Entry
from shardwright.sources.entries import PackedEntries, grouped, joined, picked
from shardwright.sources.gather import Address, gather
from shardwright.sources.labels.metadata import labels_in, sample_json
from shardwright.sources.mesh_folder.files import MeshFiles
from shardwright.sources.mesh_folder.formats import (
    basic_files,
    extension,
    further_files,
    is_basic,
    is_cloud_file,
    is_mesh_file,
    is_sweep,
    without_gzip,
)
from shardwright.sources.mesh_folder.reader import MeshReader, two_of_a_kind
from shardwright.sources.options import TABLE_OPTIONS
from shardwright.sources.side_files import ListedStamps
from shardwright.sources.source import Fit, Listing, Request, Source
from shardwright.sources.splits.lists import ONLY_SPLIT, find_split_lists
from shardwright.sources.splits.ratio import overridden
from shardwright.sources.unused import unused_files

CATEGORY = "category"

OUTSIDE_SPLITS = FindingKind(
    "outside-splits",
    Severity.WARNING,
    f"Some meshes lie in split folders and others do not. Those go into `{ONLY_SPLIT}`.",
    "Move them into a split's folder, or choose the splits with --splits or --split-ratio.",
)


class MeshFolder(Source):
    title = "a folder of meshes"
    takes = frozenset({"splits", "encoding", "normals", "attributes", "drop_invalid_points"}) | TABLE_OPTIONS

    def fit(self, listing: Listing) -> Fit:
        if not any(map(is_basic, listing.files)):
            return Fit.NONE
        return Fit.WEAK if further_files(listing.files) else Fit.GENERAL

    def shows_archive(self, path: str) -> bool:
        """Shards hold arrays, and any kind of file may end in `.bin`."""
        return is_mesh_file(path) and not is_sweep(path) and extension(without_gzip(path)) != "npy"

    def catalog(self, request: Request) -> Catalog:
        return catalog_of(request, basic_files(request.listing.files))


def catalog_of(request: Request, paths: Sequence[str], *, notes_unused: bool = True) -> Catalog:
    root, splits, options = request.root, request.splits, request.options
    files = MeshFiles(request.listing, paths)
    gathered = gather(root, [files], splits=splits, encoding=options.encoding, table=request.table)
    categories = {place.category for place in files.layout.places.values()} - {None}
    # A folder's name would be the one text in a column of numbers.
    with_category = bool(categories) and all(
        isinstance(row.get(CATEGORY), str | None) for row in gathered.rows.values()
    )
    by_split: dict[str, Sequence[Entry]] = {
        split: PackedEntries(_completed(entry, files, with_category=with_category) for entry in entries)
        for split, entries in gathered.splits.items()
    }

    findings = [*gathered.findings, *files.unread_formats()]
    if notes_unused:
        findings += unused_files(request.listing, [*paths, *files.unread], gathered.inputs)
    labels = [counted(len(categories), "class folder")] if with_category else []
    labels += [gathered.table.name] if gathered.table else []
    said = [_formats(files), f"labels from {' and '.join(labels)}" if labels else "no labels"]
    lists = find_split_lists(root, splits).files
    if options.split_ratio is not None:
        # Without lists they are in order already.
        by_split = {ONLY_SPLIT: _by_id(joined(by_split))} if lists else by_split
        said.append("splits by ratio")
        own = {*lists, *(place.split for place in files.layout.places.values())}
        if len(named := sorted(filter(None, own))) > 1:
            findings.append(overridden(f"splits {', '.join(named)}"))
    elif lists:
        said.append("splits from lists")
    elif any(place.split for place in files.layout.places.values()):
        by_split = _split_by_folder(joined(by_split), files, findings)
        said.append("splits from folders")

    if reason := files.layout.naming.reason:
        said.append(f"ids are paths, because {reason}")

    # XYZ and NPY clouds have always been stored as vertices too.
    has_meshes = any(map(is_basic, paths)) or not all(map(is_cloud_file, paths))
    reader = MeshReader(root, options.normals, request.read_options, has_meshes)
    return Catalog(
        description=f"{files.layout.name} ({'; '.join(said)})",
        splits=by_split,
        reader=reader,
        inputs=[root, *gathered.inputs],
        schema=reader.schema,
        options=attribute_settings(reader.options) | ({} if has_meshes else {"normals": options.normals}),
        side_stamp=ListedStamps(request.listing),
        draws=has_meshes,
        findings=findings,
        parts=gathered.parts,
        naming=files.layout.naming,
    )


def _formats(files: MeshFiles) -> str:
    counts = Counter(map(extension, files.layout.places))
    return ", ".join(f"{count:,} {name.upper()}" for name, count in counts.most_common())


def _completed(entry: Entry, files: MeshFiles, *, with_category: bool) -> Entry:
    """An entry with its category, and with all its files rather than the first."""
    text, (first,) = Address.of(entry)
    if not first:
        return entry._replace(address=(text, ()))
    own = files.with_companions(first[0])
    paths = tuple(file.path for file in own)
    if with_category:
        labels = labels_in(text)
        if labels.get(CATEGORY) in (None, ""):
            text = sample_json(entry.id, labels | {CATEGORY: files.place(paths[0]).category})

    # A PLY file can be either, which only the reader can tell.
    clouds = [path for path in paths if is_cloud_file(path)]
    meshes = [path for path in paths if path not in clouds and not extension(path).startswith("ply")]
    problems = [
        two_of_a_kind(kind, files.folder, same, entry.id)
        for kind, same in (("meshes", meshes), ("clouds", clouds))
        if len(same) > 1
    ]
    stamp = xxhash.xxh3_128_hexdigest(json.dumps(own).encode() + text)
    return Entry(
        entry.id,
        stamp,
        (text, paths),
        (*entry.problems, *problems),
        sum(file.size for file in own),
    )


def _by_id(entries: Sequence[Entry]) -> Sequence[Entry]:
    ids = [entry.id for entry in entries]
    return picked(entries, array("q", sorted(range(len(ids)), key=ids.__getitem__)))


def _split_by_folder(
    entries: Sequence[Entry], files: MeshFiles, findings: list[Finding]
) -> dict[str, Sequence[Entry]]:
    outside = []

    def split_of(entry: Entry) -> str:
        _, paths = entry.address
        split = files.place(paths[0]).split if paths else ONLY_SPLIT
        if split is None:
            outside.append(paths[0])
        return split or ONLY_SPLIT

    splits = grouped(entries, split_of)
    if outside:
        cause = f"{ONLY_SPLIT} takes {counted(len(outside), 'sample')} from outside the split folders"
        findings.append(OUTSIDE_SPLITS.finding(cause, file=files.folder / outside[0]))
    return dict(sorted(splits.items(), key=lambda item: (item[0] != ONLY_SPLIT, item[0])))
