"""From the files of one sample to the dict that the caller of `open_dataset` gets."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from shardwright.codecs.members import decode_member, extension_of, gunzipped
from shardwright.model.findings import DataError, FindingKind, Severity, UsageError
from shardwright.model.schema import LABELS
from shardwright.storage import Buffer

KEY = "__key__"
URL = "__url__"
BAD = "__bad__"

SampleDict = dict[str, Any]
Decoder = Callable[[SampleDict], SampleDict | None]
Decode = bool | Decoder | Iterable[Literal[True] | Decoder] | None

FIELD_CLASH = FindingKind(
    "field-clash",
    Severity.ERROR,
    "A sample's JSON cannot be expanded into it, or a member has a name that the reader reserves.",
    "Read without `expand_json`, or rename the member with `rename=`.",
    skippable=True,
)


@dataclass(frozen=True)
class Decoding:
    steps: tuple[Literal[True] | Decoder, ...]
    """True stands for the decoders that go by extension."""
    images: Literal["array", "pil"]
    allow_pickle: bool
    expand_json: bool
    gunzip: bool = False

    @classmethod
    def of(
        cls,
        decode: Decode,
        images: Literal["array", "pil"],
        *,
        allow_pickle: bool,
        expand_json: bool,
        gunzip: bool,
    ) -> Decoding:
        if decode is None or decode is False:
            decode = ()
        steps = tuple(decode) if isinstance(decode, Iterable) else (decode,)
        if not all(step is True or callable(step) for step in steps):
            raise UsageError(f"decode= takes True, False, a function or a list of them, not {decode!r}.")
        if images not in ("array", "pil"):
            raise UsageError(f"images= takes 'array' or 'pil', not {images!r}.")
        return cls(steps, images, allow_pickle, expand_json, gunzip)

    def __call__(self, key: str, url: str, files: Mapping[str, Buffer]) -> SampleDict | None:
        """The sample, or None if a decoder dropped it."""
        sample: SampleDict = {KEY: key, URL: url}
        if KEY in files or URL in files:
            raise FIELD_CLASH.error("the reader needs this name itself", member=min(sample.keys() & files))
        steps = self.steps
        if self.gunzip:
            files = {suffix: gunzipped(suffix, data)[1] for suffix, data in files.items()}
        if steps and steps[0] is True:
            # Arrays then keep the memory that they were read into.
            steps = steps[1:]
            for suffix, data in files.items():
                sample[suffix] = self._value(suffix, data)
        else:
            sample |= {suffix: bytes(data) for suffix, data in files.items()}
        for step in steps:
            result = self._by_extension(sample) if step is True else step(sample)
            if result is not None and not isinstance(result, dict):
                raise UsageError(f"A decoder must return a dict or None, not a {type(result).__name__}.")
            if result is None or result.get(BAD):
                return None
            sample = result
        return _expanded(sample) if self.expand_json else sample

    def _value(self, suffix: str, data: Buffer) -> Any:
        inner = suffix[:-3] if self.gunzip and extension_of(suffix) == "gz" else suffix
        try:
            return decode_member(inner, data, images=self.images, allow_pickle=self.allow_pickle)
        except DataError as error:
            raise DataError(replace(one, member=suffix) for one in error.findings) from error.__cause__

    def _by_extension(self, sample: SampleDict) -> SampleDict:
        return {
            name: self._value(name, value) if isinstance(value, bytes | bytearray) else value
            for name, value in sample.items()
        }


def _expanded(sample: SampleDict) -> SampleDict:
    fields = sample.get(LABELS, {})
    if isinstance(fields, bytes):
        fields = decode_member(LABELS, fields)
    if not isinstance(fields, dict):
        raise FIELD_CLASH.error(f"its JSON is a {type(fields).__name__}, which has no fields", member=LABELS)
    if clashes := [name for name in fields if name in sample]:
        raise DataError(
            FIELD_CLASH.finding(f"its JSON has a field {name!r}, which would replace a member", member=name)
            for name in clashes
        )
    return sample | fields
