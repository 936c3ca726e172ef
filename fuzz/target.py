"""What a fuzz target is."""

import importlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from shardwright.model.findings import ShardwrightError

Check = Callable[[bytes, Path], None]
"""Feeds bytes to a parser. It may write in the folder, which stays the same from one input to the next."""

_MODULES = ("arrays", "clouds", "layouts", "meshes", "records", "shards", "text")
_FOUND = Path(__file__).parent / "found"


class Target(NamedTuple):
    name: str
    check: Check
    seeds: Callable[[], Iterable[bytes]]
    """Sound inputs to start from."""

    def run(self, data: bytes, folder: Path) -> None:
        """A result is fine, and so is an error meant for users. Any other exception is a fault."""
        with suppress(ShardwrightError):
            self.check(data, folder)

    def found(self) -> list[bytes]:
        """Inputs that once showed a fault."""
        return [file.read_bytes() for file in sorted((_FOUND / self.name).glob("*"))]


def all_targets() -> dict[str, Target]:
    modules = (importlib.import_module(f"fuzz.targets.{name}") for name in _MODULES)
    return {target.name: target for module in modules for target in module.TARGETS}
