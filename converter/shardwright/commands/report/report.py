"""`shardwright.report`."""

from __future__ import annotations

import html
from collections import defaultdict
from dataclasses import dataclass, field, replace
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shardwright._version import __version__
from shardwright.checks.defects import SHAPE_QUALITY, defects_in
from shardwright.cluster import ClusterLike
from shardwright.commands.duplicates import TOLERANCE, require_tolerance
from shardwright.commands.duplicates.search import Search, find_duplicates
from shardwright.commands.report.card import card_text, refuse_foreign_card
from shardwright.commands.report.charts import balances, histograms
from shardwright.commands.report.galleries import Galleries
from shardwright.commands.settings import earlier_settings
from shardwright.commands.stats import survey
from shardwright.commands.stats_summary import summarize
from shardwright.commands.validate import validate_shards
from shardwright.model.findings import DataError, Finding, Severity, UsageError
from shardwright.model.progress import Reporter
from shardwright.model.wording import counted, format_size, printable
from shardwright.reading.discovery import Paths
from shardwright.reading.refs import ShardSet
from shardwright.reading.schema import schema_of
from shardwright.reading.shard_jobs import ShardJobs
from shardwright.shards.manifest import RECORDS
from shardwright.shards.table import GEOMETRY_TYPES
from shardwright.storage import Location, PathLike, locate

_CHARTED_SPLITS = 6
_LONGEST_TEXT = 300


@dataclass(frozen=True)
class Report:
    """What `report` made. A notebook shows the page."""

    html: str = field(repr=False)
    card: str = field(repr=False)
    headline: str
    """Such as `400 samples, 0 errors, 2 warnings, 1 leak`."""

    def _repr_html_(self) -> str:
        page = html.escape(self.html)
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:80vh;border:0"></iframe>'


def report(
    path: Paths,
    output: PathLike | None = None,
    *,
    card: PathLike | None = None,
    quick: bool = False,
    tolerance: float = TOLERANCE,
    workers: int | None = None,
    cluster: ClusterLike = None,
    reporter: Reporter | None = None,
) -> Report:
    """Describe a dataset on one HTML page, which is written to `output`, and in a dataset `card`.

    It validates the shards and searches them for duplicates. With `quick` it checks only their headers and
    does not search. Raises `DataError` if a shard is missing or cannot be read to its end.
    """
    require_tolerance(tolerance)
    page_file, card_file = _file(output, "--output", ".html", ".htm"), _file(card, "--card", ".md")
    if card_file:
        refuse_foreign_card(card_file)
    jobs = ShardJobs(cluster, workers, reporter)
    with jobs.on_one_cluster():
        found, table, _ = survey(path, jobs)
        findings = validate_shards(found, jobs, quick=quick).findings
        search = "The search was left out." if quick else _search(found, jobs, tolerance)
    facts = _facts(found, table, findings, search) | {"quick": quick, "tolerance": tolerance}
    made = Report(_page(found, table, facts), card_text(found, table, facts), str(facts["headline"]))
    for file, text in (page_file, made.html), (card_file, made.card):
        if file:
            file.write_bytes(text.encode())
    return made


def _file(path: PathLike | None, option: str, *extensions: str) -> Location | None:
    if path is None:
        return None
    file = locate(path)
    if not file.name.lower().endswith(extensions) or file.is_dir() or RECORDS in file.resolved().split("/"):
        raise UsageError(f"{option} must name a {extensions[0]} file outside {RECORDS}, not {file}.")
    return file


def _search(found: ShardSet, jobs: ShardJobs, tolerance: float) -> Search | str:
    """Or why there is none."""
    try:
        return find_duplicates([found], jobs, tolerance)
    except DataError as error:
        return f"The search was not possible: {error.findings[0].cause}."


def _facts(found: ShardSet, table: pa.Table, findings: list[Finding], search: Search | str) -> dict[str, Any]:
    """What both the page and the card tell."""
    schema, manifest = schema_of(found.shards), found.manifest
    summary = summarize(table.select([*GEOMETRY_TYPES, "shard", "members"]), found.shards, schema)
    names = sorted(summary["splits"], key=lambda name: -summary["splits"][name]["samples"])[:_CHARTED_SPLITS]
    splits = {name: np.array(pc.equal(table["split"], name)) for name in names}
    skipped = manifest.skipped if manifest and not found.selection else []
    counts = {severity: sum(one.severity is severity for one in findings) for severity in Severity}
    totals = [counted(len(table), "sample"), *(counted(counts[one], one) for one in list(Severity)[:2])]
    if isinstance(search, Search):
        totals.append(counted(search.leaks, "leak"))
    return summary | {
        "name": locate(found.root.resolved()).name or "dataset",
        "version": __version__,
        "headline": ", ".join(totals),
        "format": found.shards[0].format,
        "schema": schema,
        "charted": splits,
        "balances": balances(table, splits),
        "defects": (defects := defects_in(table)),
        "flawed": int(np.any([defect.rows for defect in defects], axis=0).sum()),
        "has_quality": "stray_vertices" in table.column_names,
        "counts": counts,
        "findings": _by_code(found, [one for one in findings if one.code != SHAPE_QUALITY.name]),
        "skipped": _by_code(found, skipped),
        "search": search if isinstance(search, Search) else None,
        "no_search": search,
        "settings": _settings(found),
    }


def _settings(found: ShardSet) -> dict[str, Any]:
    """The options that decided the samples' bytes and order. They name no folder of this machine."""
    if found.manifest is None:
        return {}
    arranged = found.manifest.arrangement.get("options") or [{}]
    given = earlier_settings(found.root, found.manifest)[0]
    settings = found.manifest.options | arranged[0] | {"split_ratio": given.get("split_ratio")}
    return {name: value for name, value in settings.items() if value is not None}


def _by_code(found: ShardSet, findings: list[Finding]) -> list[list[Finding]]:
    groups, root = defaultdict(list), f"{found.root}/"
    for one in sorted(findings, key=lambda one: one.severity.rank):
        groups[one.code].append(replace(one, file=one.file and one.file.removeprefix(root)))
    return list(groups.values())


def _page(found: ShardSet, table: pa.Table, facts: dict[str, Any]) -> str:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"n": "{:,}".format, "size": format_size, "counted": counted, "text": _text}
    template = environment.from_string(files(__package__).joinpath("page.html").read_text("utf-8"))
    return template.render(
        facts, histograms=histograms(table, facts["charted"]), galleries=Galleries(found, table)
    )


def _text(value: object) -> str:
    """Users' text, short enough to keep the page small."""
    text = str(value)
    return printable(text[:_LONGEST_TEXT]) + ("…" if len(text) > _LONGEST_TEXT else "")
