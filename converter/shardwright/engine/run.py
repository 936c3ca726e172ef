"""From a catalog to a finished dataset. Every command that writes shards comes through here."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa

from shardwright.checks.table_checks import cloud_size_findings, label_findings, precision_findings
from shardwright.engine import guards
from shardwright.engine.arrangement import Layout, lay_out
from shardwright.engine.context import RunContext
from shardwright.engine.continuity import source_traits, unlike_labels
from shardwright.engine.execute import Executed, execute
from shardwright.engine.foreign_shards import ForeignShards
from shardwright.engine.not_appended import not_appended
from shardwright.engine.options import WriteOptions
from shardwright.engine.output_state import OutputState, survey
from shardwright.engine.plan import Plan, make_plan
from shardwright.engine.preview import preview
from shardwright.engine.publish import Publisher
from shardwright.engine.recipe import Recipe
from shardwright.engine.reports import save_dropped, save_findings
from shardwright.engine.result import Action, Conversion, ShardSummary
from shardwright.engine.sizes import exact_sizes
from shardwright.model.findings import DataError, Finding, fails
from shardwright.model.wording import counted
from shardwright.shards.table import concatenate
from shardwright.sources.base import Catalog

if TYPE_CHECKING:
    from shardwright.stores.points.place import Place
    from shardwright.stores.points.store import PointStore


def write_shards(catalog: Catalog, context: RunContext, options: WriteOptions) -> Conversion:
    """Make the site's folder hold the catalog's samples, or raise `DataError` with every finding."""
    guards.refuse_overlap(context.out, catalog.splits, catalog.inputs)
    with context.opened(catalog.inputs, dry_run=options.dry_run):
        return write_in_context(catalog, context, options)


def write_in_context(catalog: Catalog, context: RunContext, options: WriteOptions) -> Conversion:
    if fails(catalog.findings):
        raise DataError([*catalog.findings, *_entry_problems(catalog)])
    guards.refuse_other_store(context.out)
    run = _Run(catalog, context, options)
    return run.dry_run() if options.dry_run else run.perform()


class _Run:
    def __init__(self, catalog: Catalog, context: RunContext, options: WriteOptions) -> None:
        self._started = time.monotonic()
        self._catalog, self._context, self._options = catalog, context, options
        self._out = out = context.out
        self._recipe = recipe = Recipe.of(catalog, options)
        self._output_state: OutputState = survey(out, catalog.splits)
        self._held_ids, self._was_unfinished = self._output_state.ids(), self._output_state.unfinished
        self._foreign_shards = ForeignShards(out, self._output_state)
        self._publisher = Publisher(out, recipe.format, self._output_state)
        self._emptied = (
            {r.fingerprint: r for r in self._output_state.manifest.emptied}
            if self._output_state.manifest
            else {}
        )
        self._warnings = list(catalog.findings)
        self._actions: dict[str, Action] = {}
        self._store_place = self._choose_store_place()
        sizer = partial(exact_sizes, recipe, context)
        self._layout: Layout = lay_out(catalog, out, self._output_state, recipe, options, sizer)
        self._members = list(recipe.members or catalog.members) if catalog.uniform else []
        self._traits = source_traits(catalog, self._members, self._output_state.manifest, options, out)

    def _choose_store_place(self) -> Place | None:
        link = self._output_state.manifest.points if self._output_state.manifest else None
        if not (link or self._options.zarr or self._options.zarr_path is not None):
            return None
        from shardwright.stores.points.place import choose_place  # Zarr is slow to import.

        place = choose_place(self._out, link, self._catalog, self._recipe, self._options)
        self._warnings += place.warnings if place else []
        return place

    def dry_run(self) -> Conversion:
        plan = self._plan()
        self._raise_for([*plan.findings, *self._warnings])
        self._guard(plan)
        shards, estimated = preview(plan, self._recipe, self._context)
        result = self._result(plan, shards, plan.stale, [*self._warnings, *plan.findings])
        return replace(
            result, dry_run=True, sizes_estimated=estimated, skipped=_entry_problems(self._catalog)
        )

    def perform(self) -> Conversion:
        if self._store_place is None:
            return self._perform(None)
        from shardwright.stores.points.store import claimed

        with claimed(self._store_place.root, self._catalog.inputs, self._context) as store:
            return self._perform(store)

    def _perform(self, store: PointStore | None) -> Conversion:
        try:
            plan = self._build(store)
            if self._options.append:
                splits = self._catalog.splits
                self._warnings += not_appended(splits, plan, self._output_state, self._recipe, self._context)
                self._warnings += unlike_labels(plan, self._output_state)
            receipts = [shard.receipt for shard in plan.shards if shard.receipt]
            table = concatenate([receipt.rows for receipt in receipts])
            warnings = [*self._warnings, *plan.findings, *_table_findings(table)]
            self._raise_for(warnings)
            self._guard(plan)
            if not self._options.overwrite:
                guards.refuse_foreign_shards(self._out, plan, self._foreign_shards)
            self._context.confirm_lease()
            if store:
                store.expect(table)
            fields = {
                "options": self._recipe.settings,
                "members": self._members,
                "arrangement": self._layout.record | self._traits,
                "points": self._store_place.link if self._store_place else None,
            }
            removed = self._publisher.finish(plan, receipts, table, fields, overwrite=self._options.overwrite)
            if store:
                store.finish(table)
        except DataError as error:
            # If another run has taken over, the folder is no longer ours to tidy.
            self._context.confirm_lease()
            with suppress(OSError):
                self._publisher.back_out()
                if file := save_findings(self._out, self._recipe.portable(error.findings)):
                    error.add_note(f"All findings are in {file}.")
            raise
        shards = [
            ShardSummary(r.path, r.split, r.samples, r.size, self._actions.get(r.fingerprint, "keep"))
            for r in (receipt.record for receipt in receipts)
        ]
        result = self._result(plan, shards, removed, warnings)
        save_findings(self._out, self._recipe.portable(result.findings))
        save_dropped(self._out, result.dropped)
        return result

    def _plan(self) -> Plan:
        groups = self._layout.groups
        return make_plan(
            groups, self._output_state, self._recipe, self._options, self._emptied, self._foreign_shards
        )

    def _build(self, store: PointStore | None) -> Plan:
        """A plan in which every shard has its receipt."""
        plan = self._plan()
        if fails(plan.findings):
            raise self._failure(plan, self._check_the_rest(plan))
        while True:
            self._guard(plan)
            if not plan.unbuilt:
                return plan
            guards.refuse_full_disk(self._out, plan, self._output_state, self._recipe)
            self._publisher.begin(plan)
            if store:
                store.gather(plan, self._recipe, self._options)
            executed = execute(plan, self._recipe, self._context, check_only=False)
            self._warnings += executed.warnings
            self._actions |= executed.actions
            if executed.errors:
                raise self._failure(plan, executed)
            if executed.emptied:
                # Shards in which every sample was skipped give their numbers to the next ones.
                self._emptied |= executed.emptied
                self._output_state = survey(self._out, self._catalog.splits)
                self._publisher.learn(self._output_state)
                plan = self._plan()

    def _check_the_rest(self, plan: Plan) -> Executed:
        """Read the other samples without writing, so that one run reports every bad one."""
        errors = [finding for finding in plan.findings if finding.is_error]
        self._context.reporter.note(
            f"{counted(len(errors), 'error')} so far, such as {errors[0]}\n"
            "Nothing will be written. Checking the other samples; Ctrl-C shows what is known."
        )
        try:
            return execute(plan, self._recipe, self._context, check_only=True)
        except KeyboardInterrupt:
            return Executed()

    def _failure(self, plan: Plan, executed: Executed) -> DataError:
        rows = [shard.receipt.rows for shard in plan.shards if shard.receipt] + executed.unbuilt_rows
        findings = [*plan.findings, *executed.errors, *self._warnings, *_table_findings(concatenate(rows))]
        error = DataError(dict.fromkeys(findings))
        bad = {finding.sample for finding in error.findings if finding.is_error} - {None}
        if bad and not self._options.skips:
            error.add_note(
                f"Mend the {counted(len(bad), 'bad sample')} and run again, or add --on-error skip."
            )
        return error

    def _raise_for(self, findings: Sequence[Finding]) -> None:
        if fails(findings, strict=self._options.strict):
            error = DataError(dict.fromkeys(findings))
            if not fails(findings):
                error.add_note("With --strict, warnings fail the run.")
            raise error

    def _guard(self, plan: Plan) -> None:
        if not plan.shards:
            empty = guards.NO_SAMPLES.finding(f"the {self._catalog.description} gives no sound sample")
            raise DataError([empty, *self._warnings, *_skipped(plan)])
        if not self._options.overwrite:
            guards.refuse_mass_drop(self._out, self._output_state, self._held_ids, plan.ids())

    def _result(
        self, plan: Plan, shards: list[ShardSummary], removed: Iterable[str], warnings: list[Finding]
    ) -> Conversion:
        indexes = self._output_state.manifest.indexes if self._output_state.manifest else []
        return Conversion(
            out=str(self._out),
            source=self._catalog.description,
            format=self._recipe.format.name,
            shards=shards,
            removed=[path for path in removed if path not in indexes],
            dropped=sorted(self._held_ids - plan.ids()),
            skipped=_skipped(plan),
            warnings=list(dict.fromkeys(warnings)),
            seconds=time.monotonic() - self._started,
            resumed=self._was_unfinished,
            point_store=str(self._store_place.root) if self._store_place else None,
        )


def _entry_problems(catalog: Catalog) -> list[Finding]:
    entries = (entry for entries in catalog.splits.values() for entry in entries)
    return list(dict.fromkeys(problem for entry in entries for problem in entry.problems))


def _skipped(plan: Plan) -> list[Finding]:
    records = [*(shard.receipt.record for shard in plan.shards if shard.receipt), *plan.emptied]
    return list(dict.fromkeys(finding for record in records for finding in record.skipped))


def _table_findings(table: pa.Table) -> list[Finding]:
    return [*label_findings(table), *cloud_size_findings(table), *precision_findings(table)]
