"""S3DIS as Stanford publishes it: a folder for each room, with a table for each object in it."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.meshes.lines import plain_text
from shardwright.codecs.meshes.mesh import DAMAGED_MESH, NO_GEOMETRY, POINTS_DROPPED, WHEN_FAR, cloud
from shardwright.codecs.meshes.xyz import read_table
from shardwright.model.findings import DataError, Finding
from shardwright.model.wording import counted
from shardwright.sources.layout.catalog import one_variant
from shardwright.sources.layout.lists import Lists
from shardwright.sources.layout.parts import Parts
from shardwright.sources.layout.patterns import Found
from shardwright.sources.layout.preset import Preset
from shardwright.sources.layout.reader import LayoutReader
from shardwright.sources.sample_files import stem
from shardwright.sources.source import Request

CLASSES = (
    *("ceiling", "floor", "wall", "beam", "column", "window", "door"),
    *("table", "chair", "sofa", "bookcase", "board", "clutter"),
)

_NUMBERS = {name: number for number, name in enumerate(CLASSES)} | {"stairs": CLASSES.index("clutter")}
_AREA = re.compile(r"(?:^|/)(Area_\d)/")
_CONTROLS = bytes({*range(32)} - {*b"\t\n\r"})


class _Reader(LayoutReader):
    def take_all(self, parts: Parts, files: list[tuple[str, str]], row: int | None) -> None:
        tables, classes, notes = [], [], list[Finding]()
        for _, path in files:
            try:
                if (name := stem(path).rpartition("_")[0]) not in _NUMBERS:
                    raise DAMAGED_MESH.error(
                        f"{name!r} is no class of S3DIS", remedy="Rename or remove the file."
                    )
                table = read_table(self._sound_text(path, notes), self.options).values
                if table.shape[1] != 6:
                    raise DAMAGED_MESH.error(f"it has {table.shape[1]} columns, and not x, y, z and a colour")
            except DataError as error:
                raise error.located(file=self.root / path) from None
            tables.append(table)
            classes.append(_NUMBERS[name])
        table, sizes = np.concatenate(tables), list(map(len, tables))
        columns: dict[str, NDArray[Any]] = {
            "colors": table[:, 3:],
            "segment": np.repeat(np.array(classes, np.int32), sizes),
            "instance": np.repeat(np.arange(len(sizes), dtype=np.int32), sizes),
        }
        # A dark room's colours must not pass for the range from 0 to 1.
        if np.array_equal(whole := np.nan_to_num(table[:, 3:]).clip(0, 255).astype(np.uint8), table[:, 3:]):
            columns["colors"] = whole
        options = replace(self.options, recentre=WHEN_FAR)
        parts.cloud = cloud(table[:, :3], options, columns=columns).noting(*notes)
        parts.classes["segment"] = CLASSES

    def _sound_text(self, path: str, notes: list[Finding]) -> bytes:
        """A few lines of the published files have a control character in place of a digit or a blank."""
        if not (text := plain_text(self.bytes_of(path))).strip():
            raise NO_GEOMETRY.error("the file is empty")
        if len(text.translate(None, _CONTROLS)) == len(text):
            return text
        lines = text.split(b"\n")
        damaged = [at for at, line in enumerate(lines) if line.translate(None, _CONTROLS) != line]
        if not self.options.drop_invalid:
            raise DAMAGED_MESH.error(
                f"line {damaged[0] + 1:,} holds a control character",
                remedy="Mend the line, or leave its point out with --drop-invalid-points.",
            )
        cause = f"dropped {counted(len(damaged), 'line')} with a control character"
        notes.append(POINTS_DROPPED.finding(cause, file=self.root / path))
        return b"\n".join(line if line.translate(None, _CONTROLS) == line else b"" for line in lines)


class S3dis(Preset):
    title = "S3DIS"
    takes = Preset.takes | {"variant"}
    reader = _Reader
    patterns = {"pcd[]": "Area_{area}/{room}/Annotations/*.txt"}
    id_form = "Area_{area}/{room}"

    def complete(self, lists: Lists, request: Request) -> None:
        lists.layout.said += hold_out_area(lists.layout.samples, request)


def hold_out_area(samples: list[Found], request: Request) -> list[str]:
    """If all samples are rooms of S3DIS, make one area the test split, and say so."""
    areas = [match[1] for found in samples if (match := _AREA.search(found.id))]
    if len(areas) < len(samples):
        one_variant(request, ())
        return []
    held_out = one_variant(request, sorted(set(areas)), "Area_5")
    for found, area in zip(samples, areas, strict=True):
        found.labels["area"], found.split = area, "test" if area == held_out else "train"
    return [f"splits by area, with {held_out} as test"]


SOURCE = S3dis
