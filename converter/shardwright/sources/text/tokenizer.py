"""A Hugging Face tokenizer, named by a small value that travels to the workers."""

from __future__ import annotations

import json
import os
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import xxhash

from shardwright.model.findings import FindingKind, Severity, UsageError, missing_extra
from shardwright.storage import Location, PathLike, locate

OTHER_TOKENIZER = FindingKind(
    "other-tokenizer",
    Severity.ERROR,
    "A worker cannot load the tokenizer that the run was planned with.",
    "Put tokenizer.json on storage that all workers see, and give its path to --tokenizer.",
)

_FILE = "tokenizer.json"
_HUB_NAME = re.compile(r"\w[\w.-]*(?:/\w[\w.-]*)?")
_loading = threading.Lock()


@dataclass(frozen=True)
class TokenizerSource:
    place: Location | str
    """A file, or a model's name on the hub."""
    digest: str

    @classmethod
    def find(cls, name: PathLike) -> TokenizerSource:
        """From a file, a model's folder or a name on the hub. Raises `UsageError` if it cannot be loaded."""
        _library()
        place: Location | str = locate(name)
        if isinstance(place, Location) and place.is_dir():
            place /= _FILE
        elif isinstance(name, str) and _is_hub_name(name) and not locate(name).exists():
            place = name
        try:
            source = cls(place, xxhash.xxh3_128_hexdigest(_fetch(place, cached_only=False)))
            _load(source)
        except Exception as error:  # The hub's client and the library's parser share no class of error.
            reason = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
            raise UsageError(
                f"The tokenizer {place} cannot be loaded: {reason or type(error).__name__}. "
                f"Give a {_FILE} file, or the name of a model that has one, such as openai-community/gpt2."
            ) from None
        return source

    @property
    def name(self) -> str:
        return self.place if isinstance(self.place, str) else self.place.name

    def load(self) -> Tokenizer:
        """The tokenizer, which each process builds once."""
        _library()
        try:
            with _loading:
                return _load(self)
        except (OSError, ValueError) as error:
            raise OTHER_TOKENIZER.error(str(error).partition("\n")[0], file=self.place) from None


class Tokenizer:
    """Hides the differences between versions of the library. Threads may share it."""

    def __init__(self, definition: bytes) -> None:
        # A model's own limit of length would cut every file short.
        settings = json.loads(definition) | {"truncation": None, "padding": None}
        built = _library().Tokenizer.from_str(json.dumps(settings))
        built = built.compile() if hasattr(built, "compile") else built
        # Before version 1.0, only the batch methods release the GIL.
        self._encode: Callable[..., Any] = getattr(built, "encode_batch_fast", built.encode_batch)
        plain, marked = self.encode("a", special=False), self.encode("a")
        opens = (
            len(marked) > len(plain) and marked[:1] != plain[:1] and built.id_to_token(marked[0]) != "[CLS]"
        )
        self.bos_id: int | None = marked[0] if opens else None
        """The token with which it opens every text. BERT's does not count as one, as in `transformers`."""

    def encode(self, text: str, *, special: bool = True) -> list[int]:
        ids: list[int] = self._encode([text], add_special_tokens=special)[0].ids
        return ids


@lru_cache(maxsize=2)
def _load(source: TokenizerSource) -> Tokenizer:
    # Compute nodes often share the hub's cache and have no network, so the cache comes first.
    for cached_only in (True, False):
        try:
            definition = _fetch(source.place, cached_only=cached_only)
        except OSError:
            if not cached_only:
                raise
        else:
            if xxhash.xxh3_128_hexdigest(definition) == source.digest:
                return Tokenizer(definition)
    raise ValueError("the tokenizer has changed since the run was planned")


def _fetch(place: Location | str, *, cached_only: bool) -> bytes:
    if isinstance(place, str):
        from huggingface_hub import hf_hub_download

        place = locate(os.fspath(hf_hub_download(place, _FILE, local_files_only=cached_only)))
    return place.read_bytes()


def _is_hub_name(name: str) -> bool:
    return bool(_HUB_NAME.fullmatch(name)) and not name.endswith(".json")


def _library() -> Any:
    try:
        import tokenizers
    except ImportError:
        raise missing_extra("--tokenizer", "tokenizers") from None
    return tokenizers
