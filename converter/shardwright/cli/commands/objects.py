from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from shardwright.cli import output
from shardwright.cli.cluster_options import cluster_options_and_dry_run
from shardwright.cli.path_type import PATH
from shardwright.cli.progress import TerminalReporter
from shardwright.model.wording import counted
from shardwright.storage import locate

if TYPE_CHECKING:
    from shardwright.stores.objects.building.pack import Packed

_FEATURES = click.IntRange(min=3)
_overwrite_option = click.option("--overwrite", is_flag=True, help="Replace the object store that OUT holds.")


@click.group("objects", short_help="Make a store of LiDAR objects to paste into scenes.")
def command() -> None:
    """Make a packed store of labelled LiDAR objects, for shardwright.ObjectSampler."""


@command.command("build", short_help="Cut the labelled objects out of scenes.")
@click.argument("src", type=PATH)
@click.argument("out", type=PATH)
@click.option("--split", metavar="NAME", help="The split to cut from.  [default: train]")
@click.option("--classes", metavar="NAME,...", help="Keep only these classes.")
@click.option("--features", type=_FEATURES, default=4, metavar="N", help="Values of a point in .bin scans.")
@click.option("--points", metavar="NAME", help="Shards: what the points are called.  [default: points]")
@click.option("--boxes", metavar="NAME", help="Shards: what the boxes are called.  [default: boxes]")
@click.option("--names", metavar="NAME", help="Shards: what the class names are called.  [default: names]")
@_overwrite_option
@cluster_options_and_dry_run
@output.json_option
def build(src: str, out: str, classes: str | None, as_json: bool, **options: Any) -> None:
    """Cut the labelled objects out of the scenes in SRC, into the store OUT.

    SRC is a KITTI folder, or shards whose samples have points, boxes and names.
    """
    from shardwright.stores.objects.building.build import build_objects

    wanted = None if classes is None else [name.strip() for name in classes.split(",") if name.strip()]
    with TerminalReporter() as reporter:
        packed = build_objects(src, out, classes=wanted, reporter=reporter, **options)
    _show(packed, out, as_json)


@command.command("import", short_help="Pack a database that OpenPCDet made.")
@click.argument("src", type=PATH)
@click.argument("out", type=PATH)
@click.option(
    "--root", type=PATH, metavar="DIR", help="What the records' paths start from.  [default: SRC's folder]"
)
@click.option("--features", type=_FEATURES, metavar="N", help="Values of a point.  [default: from the files]")
@_overwrite_option
@cluster_options_and_dry_run
@output.json_option
def import_(src: str, out: str, as_json: bool, **options: Any) -> None:
    """Pack OpenPCDet's database into the store OUT.

    SRC is its pickle, such as kitti_dbinfos_train.pkl. No code in it is run.
    """
    from shardwright.stores.objects.building.openpcdet import import_objects

    with TerminalReporter() as reporter:
        packed = import_objects(src, out, reporter=reporter, **options)
    _show(packed, out, as_json)


def _show(packed: Packed, out: str, as_json: bool) -> None:
    if as_json:
        output.show_json({"ok": True} | asdict(packed))
        return
    amount = f"{counted(packed.objects, 'object')} with {counted(packed.points, 'point')}"
    output.say(
        f"Wrote {amount} to {locate(out)}" if packed.written else f"{locate(out)} is up to date: {amount}"
    )
    output.say(", ".join(f"{count:,} {name}" for name, count in packed.classes.items()))
    output.suggest("stats", locate(out))
