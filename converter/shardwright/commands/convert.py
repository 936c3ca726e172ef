"""`shardwright.convert`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from shardwright.engine.context import RunContext, io_errors_as_findings
from shardwright.engine.guards import refuse_overlap
from shardwright.engine.options import WriteOptions
from shardwright.engine.result import Conversion
from shardwright.engine.run import write_shards
from shardwright.engine.transforms import Transforms
from shardwright.model.findings import UsageError
from shardwright.model.progress import Reporter
from shardwright.shards.manifest import TOKEN_COUNTS
from shardwright.sources.detect import OBJ_PCD, TEXT_FOLDER, detect, open_catalog
from shardwright.storage import PathLike, locate

if TYPE_CHECKING:
    from shardwright.cluster import ClusterLike


def convert(
    src: PathLike,
    out: PathLike | None = None,
    *,
    samples_per_shard: int | None = None,
    shard_size: int | str | None = None,
    seed: int = 0,
    splits: PathLike | None = None,
    split_ratio: str | Mapping[str, float] | None = None,
    format: str = "webdataset",
    compression: str | None = None,
    hashes: Sequence[str] = (),
    members: Sequence[str] | None = None,
    points: int | None = None,
    sampling: str = "random",
    normalize: str | None = None,
    normals: bool = False,
    weld: float | None = None,
    encoding: str | None = None,
    tokenizer: str | None = None,
    concat_tokens: int | None = None,
    bos_text: str | None = None,
    eos_text: str | None = None,
    no_wrap: bool = False,
    zarr: bool = False,
    zarr_path: PathLike | None = None,
    geometry: bool = True,
    on_error: str = "fail",
    strict: bool = False,
    dry_run: bool = False,
    append: bool = False,
    overwrite: bool = False,
    workers: int | None = None,
    cluster: ClusterLike = None,
    reporter: Reporter | None = None,
) -> Conversion:
    """Turn the dataset in `src` into shards in `out`, doing only what is not yet done.

    Each argument is the option of that name in `shardwright convert --help`; `geometry=False` is
    `--no-geometry`. `cluster` may also be a `distributed.Client`, which is left open.

    Raises `DataError`, with every finding, if the dataset could not be finished, and `UsageError` for
    a wrong call.
    """
    options = WriteOptions(
        samples_per_shard=samples_per_shard,
        shard_size=shard_size,
        seed=seed,
        format=format,
        compression=compression,
        hashes=hashes,
        members=members,
        geometry=geometry,
        on_error=on_error,
        strict=strict,
        dry_run=dry_run,
        append=append,
        overwrite=overwrite,
        zarr=zarr,
        zarr_path=zarr_path,
    )
    transforms = Transforms(points=points, sampling=sampling, normalize=normalize, seed=seed)
    asked: dict[str, Any] = {
        "splits": None if splits is None else locate(splits),
        "split_ratio": split_ratio,
        "points": points,
        "normalize": normalize,
        "normals": normals,
        "weld": weld,
        "encoding": encoding,
        "tokenizer": tokenizer,
        "concat_tokens": concat_tokens,
        "bos_text": bos_text,
        "eos_text": eos_text,
        "no_wrap": no_wrap,
    }
    root, reporter = locate(src), reporter or Reporter()
    context = RunContext(root if out is None else locate(out), cluster, workers, reporter)
    with io_errors_as_findings(root):
        kind = detect(root)
        if out is None and kind != OBJ_PCD:
            raise UsageError(f"Name the folder for the shards too: convert {root} OUT")
        if append and tokenizer:
            raise UsageError("Packed tokens cannot be appended: a new file moves the cuts between samples.")
        if kind != OBJ_PCD:
            refuse_overlap(context.out, [], [root])
        counting = {
            "counts_file": None if dry_run else context.out / TOKEN_COUNTS,
            "cluster": None if dry_run else cluster,
            "workers": workers,
            "reporter": reporter,
        }
        catalog = open_catalog(root, kind, asked, seed=seed, sampling=sampling, counting=counting)
    reporter.note(f"Source: {catalog.description}")
    # Neighbouring text samples share the work of tokenizing.
    return write_shards(
        transforms.applied_to(catalog), context, replace(options, shuffle=kind != TEXT_FOLDER)
    )
