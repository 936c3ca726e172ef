"""The base colours of a glTF file: factors, textures and the texture coordinates that they use."""

from __future__ import annotations

import math
from functools import partial

import numpy as np
from numpy.typing import NDArray

from shardwright.codecs.meshes.gltf.document import Document
from shardwright.codecs.meshes.gltf.fields import Fields, extension, field, numbers
from shardwright.codecs.meshes.gltf.primitive import Primitive
from shardwright.codecs.meshes.textures import Textures
from shardwright.geometry.paint import Material, Texture, Wrap

_WRAPS: dict[int, Wrap] = {33071: "clamp", 33648: "mirror"}
_NEAREST = 9728


class Materials:
    """The materials that primitives use, each read once."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self.textures = Textures()
        self.used = [Material()]
        self._known: dict[tuple[int, str | None], int] = {}

    def of(self, primitive: Primitive) -> tuple[int, str | None]:
        """The primitive's index into `used`, and the attribute that has its texture coordinates."""
        if "material" not in primitive.fields:
            return 0, None
        index = field(primitive.fields, "material", int)
        color, reference = _base_color(self._document.item("materials", index))
        changes = extension(reference, "KHR_texture_transform")
        uv_set = f"TEXCOORD_{field(reference | changes, 'texCoord', int, 0)}" if reference else None
        if uv_set and uv_set not in primitive.attributes:
            self.textures.warn(f"material {index} has a texture, but a primitive has no {uv_set} for it")
            uv_set = None
        if (index, uv_set) not in self._known:
            self._known[index, uv_set] = len(self.used)
            self.used.append(Material(color, self._texture(reference, changes) if uv_set else None))
        return self._known[index, uv_set], uv_set

    def factor(self, primitive: Primitive) -> tuple[float, ...]:
        """The material's colour without its texture."""
        index = primitive.fields.get("material")
        return _base_color({} if index is None else self._document.item("materials", index))[0]

    def _texture(self, reference: Fields, changes: Fields) -> Texture | None:
        texture = self._document.item("textures", reference.get("index"))
        source = texture if "source" in texture else extension(texture, "EXT_texture_webp")
        if "source" not in source:
            self.textures.warn(f"texture {reference['index']} has no image in PNG, JPEG or WebP")
            return None
        image = self._document.item("images", source["source"])
        pixels = self.textures.image(f"image {source['source']}", partial(self._image_bytes, image))
        if pixels is None:
            return None
        sampler = self._document.item("samplers", texture["sampler"]) if "sampler" in texture else {}
        across, down = (_WRAPS.get(field(sampler, name, int, 0), "repeat") for name in ("wrapS", "wrapT"))
        return Texture(pixels, _transform(changes), (across, down), sampler.get("magFilter") == _NEAREST)

    def _image_bytes(self, image: Fields) -> bytes:
        if "bufferView" in image:
            self._document.spend(len(view := self._document.view(image["bufferView"])))
            return bytes(view)
        return self._document.resource(field(image, "uri", str))


def _base_color(material: Fields) -> tuple[tuple[float, ...], Fields]:
    """The factor and the reference to a texture. Many older assets have only a diffuse colour."""
    if diffuse := extension(material, "KHR_materials_pbrSpecularGlossiness"):
        owner, name = diffuse, "diffuse"
    else:
        owner, name = field(material, "pbrMetallicRoughness", dict, {}), "baseColor"
    factor = numbers([owner], f"{name}Factor", (1, 1, 1, 1))[0, :3].tolist()
    return tuple(factor), field(owner, f"{name}Texture", dict, {})


def _transform(changes: Fields) -> NDArray[np.float64]:
    """Scale, then turn anticlockwise as seen on the image, then move."""
    (x, y), (wide, high) = numbers([changes], "offset", (0, 0))[0], numbers([changes], "scale", (1, 1))[0]
    angle = numbers([{"rotation": [changes.get("rotation", 0)]}], "rotation", (0,)).item()
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos * wide, sin * high, x], [-sin * wide, cos * high, y]], np.float64)
