"""The images of one mesh file. One that can't be used is a warning, and the material's colour stands in."""

from __future__ import annotations

import io
import struct
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.meshes.mesh import DAMAGED_MESH
from shardwright.codecs.meshes.side_files import MISSING_SIDE_FILE, OUTSIDE_SOURCE
from shardwright.codecs.png import decode_plain_png
from shardwright.model.findings import DataError, Finding, FindingKind, Severity

MAX_IMAGE_PIXELS = 8192 * 8192
MAX_PIXELS = 8 * MAX_IMAGE_PIXELS

MISSING_TEXTURE = FindingKind(
    "missing-texture",
    Severity.WARNING,
    "A texture or material is missing, outside the source or unreadable, so plain colour is used instead.",
    "Put the file where the mesh expects it. Textures are PNG, JPEG, WebP, BMP, TGA, TIFF, GIF, PPM or DDS.",
)
TEXTURE_TOO_LARGE = FindingKind(
    "texture-too-large",
    Severity.ERROR,
    f"A texture has more than {MAX_IMAGE_PIXELS:,} pixels, or those of one mesh more than {MAX_PIXELS:,}.",
    "Scale the textures down, or convert without colours.",
    skippable=True,
)

# Listed, because for some other formats Pillow would run a program.
_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TGA", "TIFF", "GIF", "PPM", "DDS")
_ABOUT_CONTENT = {MISSING_SIDE_FILE.name, OUTSIDE_SOURCE.name, DAMAGED_MESH.name}
_MOST_WARNINGS = 20


class Textures:
    def __init__(self) -> None:
        self.findings: list[Finding] = []
        self._images: dict[str, NDArray[np.uint8] | None] = {}
        self._pixels = 0

    def warn(self, cause: str) -> None:
        finding = MISSING_TEXTURE.finding(cause)
        if len(self.findings) < _MOST_WARNINGS and finding not in self.findings:
            self.findings.append(finding)

    def optional(self, name: str, read: Callable[[], bytes]) -> bytes | None:
        """The bytes of a file that the mesh can do without. A failure of access or I/O is still raised."""
        try:
            return read()
        except DataError as error:
            if error.findings[0].code not in _ABOUT_CONTENT:
                raise
            self.warn(f"{name} is not used: {error.findings[0].cause}")
            return None

    def image(self, name: str, read: Callable[[], bytes]) -> NDArray[np.uint8] | None:
        """RGB pixels, decoded once for each name."""
        if name not in self._images:
            data = self.optional(name, read)
            self._images[name] = None if data is None else self._decode(name, data)
        return self._images[name]

    def _decode(self, name: str, data: bytes) -> NDArray[np.uint8] | None:
        from PIL import Image

        try:
            with Image.open(io.BytesIO(data), formats=_FORMATS) as image:
                self._count(name, *image.size)
                # A damaged file may have two headers, and only the size that Pillow took was counted.
                if (
                    data[16:24] == struct.pack(">II", *image.size)
                    and (pixels := decode_plain_png(data)) is not None
                ):
                    return pixels
                if image.mode.startswith("I"):  # Grey of 16 bits, which `convert` would cut off at 255.
                    return np.repeat((np.asarray(image) >> 8).astype(np.uint8)[..., None], 3, axis=2)
                return np.asarray(image if image.mode in ("RGB", "RGBA") else image.convert("RGBA"))
        except (Image.DecompressionBombError, Image.DecompressionBombWarning):
            raise TEXTURE_TOO_LARGE.error(f"{name} has more than {MAX_IMAGE_PIXELS:,} pixels") from None
        except (DataError, MemoryError):
            raise
        except Exception:  # Pillow's decoders raise errors of many types for damaged data.
            self.warn(f"{name} is damaged, or in a format that is not read")
            return None

    def _count(self, name: str, width: int, height: int) -> None:
        self._pixels += width * height
        if width * height > MAX_IMAGE_PIXELS:
            raise TEXTURE_TOO_LARGE.error(f"{name} has {width:,} x {height:,} pixels")
        if self._pixels > MAX_PIXELS:
            raise TEXTURE_TOO_LARGE.error(f"with {name}, the textures have {self._pixels:,} pixels")
