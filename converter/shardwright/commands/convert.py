"""`shardwright.convert`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ParamSpec, Protocol

from shardwright.codecs.freed_memory import give_back_memory
from shardwright.commands import settings
from shardwright.commands.convert_options import ConvertOptions
from shardwright.commands.writing import write
from shardwright.engine.context import RunContext, io_errors_as_findings
from shardwright.engine.guards import refuse_overlap
from shardwright.engine.output_state import unless_damaged
from shardwright.engine.result import Conversion
from shardwright.engine.run import Order
from shardwright.model.findings import UsageError
from shardwright.model.options import flag, shows_keywords
from shardwright.shards.manifest import Manifest, read_manifest
from shardwright.sources.archives.scratch import Scratch
from shardwright.sources.detect import choose_source, open_catalog
from shardwright.sources.source import Listing, Request
from shardwright.steps.pipeline.building import StepList
from shardwright.storage import Location, PathLike, locate

_Keywords = ParamSpec("_Keywords")


class _Convert(Protocol[_Keywords]):
    def __call__(
        self, src: PathLike, out: PathLike | None = None, *_: _Keywords.args, **options: _Keywords.kwargs
    ) -> Conversion: ...


def _takes(options: Callable[_Keywords, ConvertOptions]) -> Callable[[Any], _Convert[_Keywords]]:
    """Shows the options as keywords, to type checkers and to `help()`."""
    return shows_keywords(ConvertOptions)


@_takes(ConvertOptions)
def convert(src: PathLike, out: PathLike | None = None, **keywords: Any) -> Conversion:
    """Turn the dataset in `src` into shards in `out`, doing only what is not yet done.

    `cluster` may also be a `distributed.Client`, which is left open. Raises `DataError`, with every finding,
    if the dataset could not be finished, and `UsageError` for a wrong call.
    """
    with io_errors_as_findings(root := locate(src)):
        options = ConvertOptions(**settings.with_config(keywords))
        with Scratch(root, None if options.dry_run else locate(src if out is None else out)) as scratch:
            return _convert(root, out, options, scratch)


def _convert(root: Location, out: PathLike | None, options: ConvertOptions, scratch: Scratch) -> Conversion:
    folder = root if out is None else locate(out)
    context = RunContext(folder, options.cluster, options.workers, options.reporter)
    order = _order(root, options, context, scratch, is_in_place=out is None)
    give_back_memory()
    refuse_overlap(context.out, order.catalog.splits, order.catalog.inputs)
    with context.opened(order.catalog.inputs, dry_run=options.dry_run):
        result = write(order, context)
        scratch.clear()
    return result


def _order(
    root: Location, options: ConvertOptions, context: RunContext, scratch: Scratch, *, is_in_place: bool
) -> Order:
    """The listing is large, and is let go when this returns."""
    steps = StepList(options, options.seed)
    old = unless_damaged(read_manifest, context.out)
    choice = choose_source(Listing(root, context.reporter), options, _earlier_source(old, options), scratch)
    source = choice.source
    if choice.is_outdated:
        options = replace(options, source=choice.name)
    if not source.in_place or choice.listing.root is not root:
        if is_in_place:
            raise UsageError(f"Name the folder for the shards too: convert {root} OUT")
        refuse_overlap(context.out, [], [root] if root.exists() else [])
    recorded = settings.recorded_settings(options, steps.given, context.out)
    left_out = _compare_settings(context, old, recorded, steps)
    writes = {} if options.dry_run else {"out": context.out, "cluster": options.cluster}
    request = Request(
        choice.listing,
        options,
        recentre=steps.normalizes_first,
        measures=options.geometry and not steps.changes_samples,
        workers=options.workers,
        reporter=context.reporter,
        recognised_as=choice.name if choice.is_guess else None,
        **writes,  # type: ignore[arg-type]
    )
    catalog = open_catalog(source, request)
    catalog.findings += choice.findings
    context.reporter.note(f"Source: {catalog.description}")
    return Order(
        catalog,
        replace(options, shuffle=source.shuffles) if options.shuffle is None else options,
        steps.for_source(
            draws=catalog.draws, normals=options.normals, colors=request.read_options.names("colors") or None
        ),
        settings.encode_settings(recorded),
        choice.name,
        left_out,
    )


def _earlier_source(old: Manifest | None, options: ConvertOptions) -> str | None:
    """The source that made OUT. The first release recorded none, but its options tell."""
    if old is None or options.overwrite:
        return None
    named = {"surface_points": "mesh_folder", "encoding": "text"}
    return old.arrangement.get("source") or next((named[key] for key in named if key in old.options), None)


def _compare_settings(
    context: RunContext, old: Manifest | None, now: dict[str, Any], steps: StepList
) -> str | None:
    """Say which options have changed. Returns the flag for the splits, if it may have been forgotten."""
    before, all_known = settings.earlier_settings(context.out, old)
    changed = list(settings.changes(before, now, all_known=all_known))
    if old and before.get("steps") == now.get("steps"):
        records = zip(old.options.get("steps", ()), steps.given, strict=False)
        changed += [
            f"the code of the step {step.title} is new" for was, step in records if was != step.record()
        ]
    if changed:
        context.reporter.note(f"Changed since the last run: {'; '.join(changed)}.")
    if old is None or now.keys() & {"splits", "split_ratio"}:
        return None
    if not all_known:
        return "--split-ratio or --splits"
    return next((flag(name) for name in ("split_ratio", "splits") if name in before), None)
