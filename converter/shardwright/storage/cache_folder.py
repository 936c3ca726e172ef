"""The user's folder for what can be made again: indexes of shards, and compiled code."""

import os
from pathlib import Path


def chosen_cache_folder() -> Path | None:
    """`SHARDWRIGHT_CACHE_DIR`, if it is set."""
    chosen = os.environ.get("SHARDWRIGHT_CACHE_DIR")
    return Path(os.path.abspath(os.path.expanduser(chosen))) if chosen else None


def cache_folder() -> Path | None:
    """The chosen folder, or else `shardwright` in `XDG_CACHE_HOME` or `~/.cache`."""
    base = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    return chosen_cache_folder() or (base / "shardwright" if base.is_absolute() else None)
