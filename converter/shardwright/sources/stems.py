"""Meshes and clouds with the side files that share their stems: labels, captions and pictures."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

import xxhash

from shardwright.codecs.meshes.mesh import ReadOptions
from shardwright.codecs.text import check_encoding
from shardwright.sources.base import Catalog, Entry, file_parts
from shardwright.sources.layout.beside import side_files
from shardwright.sources.layout.catalog import file_problems, read_options, usual_arrays
from shardwright.sources.layout.patterns import MESH, Found
from shardwright.sources.layout.reader import LayoutAddress, LayoutReader
from shardwright.sources.mesh_folder.formats import basic_files, further_files
from shardwright.sources.mesh_folder.listing import MeshFolder, catalog_of
from shardwright.sources.mesh_folder.reader import MeshReader
from shardwright.sources.options import SourceOptions
from shardwright.sources.source import Fit, Listing, Request
from shardwright.sources.unused import unused_files

_Beside = Mapping[str, list[tuple[str, str]]]


class Stems(MeshFolder):
    title = "a folder of shapes with side files"

    def fit(self, listing: Listing) -> Fit:
        return self.fit_with(listing, SourceOptions())

    def fit_with(self, listing: Listing, options: SourceOptions) -> Fit:
        """In a plain folder, side files are attributes, and are kept only when they are asked for."""
        shapes = listing.census.shapes
        beside = side_files(shapes, listing.files) if shapes else {}
        if not beside:
            return Fit.NONE
        words = {word for files in beside.values() for member, _ in files for word in member.split(".")}
        wanted = options.wanted_attributes
        # A few pictures or texts are strays. Labels are not, since often only one split has them.
        is_kept = "segment" in words or 2 * len(beside) > len(shapes)
        is_asked_for = is_kept if wanted == "all" else not words.isdisjoint(wanted or ())
        # Labels beside scans make a layout. Beside the basic formats, they have always been left out.
        is_layout = "segment" in words and not listing.census.basic
        return Fit.SPECIFIC if is_asked_for or is_layout else Fit.LAST_RESORT

    def catalog(self, request: Request) -> Catalog:
        listing, options = request.listing, read_options(request, keeps_all=True)
        shapes = [*basic_files(listing.files), *further_files(listing.files)]
        wanted = replace(request.options, attributes=request.options.attributes or "all")
        catalog = catalog_of(replace(request, options=wanted), shapes, notes_unused=False)
        beside = side_files(shapes, listing.files)
        assert isinstance(catalog.reader, MeshReader)
        encoding = check_encoding(request.options.encoding)
        reader = LayoutReader(request.root, options, encoding=encoding, meshes=catalog.reader)
        used = {
            *shapes,
            *(path for files in beside.values() for _, path in files),
        }
        return replace(
            catalog,
            description=f"{catalog.description}, with their side files",
            splits={split: _with(beside, own, listing, options) for split, own in catalog.splits.items()},
            reader=reader,
            schema=reader.schema,
            uniform=False,
            parts=catalog.parts + file_parts(member for files in beside.values() for member, _ in files),
            options=catalog.options | {"side_files": encoding or True},
            findings=[*catalog.findings, *unused_files(listing, used, catalog.inputs[1:])],
        )


def _with(beside: _Beside, entries: Sequence[Entry], listing: Listing, options: ReadOptions) -> list[Entry]:
    """The entries of one split, with their side files."""
    files = [[file for shape in entry.address[1] for file in beside.get(shape, ())] for entry in entries]
    usual = usual_arrays(files, options)

    def completed(entry: Entry, own: list[tuple[str, str]]) -> Entry:
        text, shapes = entry.address
        shape_files = [(MESH, shape) for shape in shapes]
        found = Found(entry.id, [*shape_files[:1], *own])
        problems = entry.problems or tuple(file_problems(found, usual, listing.root))
        stamps = json.dumps([entry.stamp, [(*file, listing.files[file[1]].stamp) for file in own]])
        address = LayoutAddress(text, (*shape_files, *own))
        return Entry(entry.id, xxhash.xxh3_128_hexdigest(stamps.encode()), address, problems, entry.size)

    return list(map(completed, entries, files))


SOURCE = Stems
