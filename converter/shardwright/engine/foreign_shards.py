"""Tells a shard of ours that was damaged from someone else's that was saved under its name."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from itertools import islice

from shardwright.engine.output_state import OutputState
from shardwright.engine.receipts import Receipt
from shardwright.model.findings import DataError
from shardwright.reading.refs import ShardRef
from shardwright.shards.formats import INDEX, WEBDATASET, format_of, read_index, stored_format
from shardwright.storage import FileInfo, Location


class ForeignShards:
    """Damage only takes away, so a file that holds what no record of ours has is not ours to remove."""

    def __init__(self, out: Location, output_state: OutputState) -> None:
        self._out, self._output_state = out, output_state
        self._claimed = set(output_state.journal.shards if output_state.journal else ())
        self._indexed_sizes: dict[str, dict[str, int]] = {}

    def evidence(self, path: str) -> str | None:
        """Why the file under this name is not the shard that we recorded, if it is not."""
        old, info = self._output_state.recorded.get(path), self._output_state.files.get(path)
        if old is None or info is None or info.stamp == old.record.stamp or path in self._claimed:
            return None
        with suppress(DataError):
            if not stored_format(format_of(path)).has_index:
                return self._foreign_sample(old, info)
            if info.size != old.record.size and info.size == self._indexed_size(path):
                return "another program has written it, and its index, over ours"
        return None

    def _foreign_sample(self, old: Receipt, info: FileInfo) -> str | None:
        from shardwright.reading.shards import scan_shard  # Most runs read no shard.

        path = old.record.path
        # Every shard of a copied dataset comes here, so its two ends must do for one of those.
        is_like_ours = info.size == old.record.size and _ends_as_recorded(self._out / path, old)
        samples = scan_shard(ShardRef(self._out / path, path, old.record.split, WEBDATASET, *info))
        for sample in islice(samples, 1) if is_like_ours else samples:
            if sample.key.removeprefix("./") not in self._keys:
                return f"it holds {sample.key!r}, which the shard that we wrote there did not"
        return None

    @cached_property
    def _keys(self) -> set[str]:
        rows = (receipt.rows["key"].to_pylist() for receipt in self._output_state.recorded.values())
        return {key.removeprefix("./") for keys in rows for key in keys}

    def _indexed_size(self, path: str) -> int | None:
        folder, _, name = path.rpartition("/")
        if folder not in self._indexed_sizes:
            entries = read_index(self._out / folder / INDEX) or ()
            files = (file for entry in entries for file in (entry.raw, entry.compressed) if file)
            self._indexed_sizes[folder] = {file.basename: file.size for file in files}
        return self._indexed_sizes[folder].get(name)


def _ends_as_recorded(tar: Location, old: Receipt) -> bool:
    """A small member that is added to a tar fits into its padding, and leaves its size as it was."""
    last = old.rows["members"][-1].as_py()[-1]
    end = last["offset"] + last["size"]
    with tar.open() as reader:
        return not any(reader.read_at(end, old.record.size - end))
