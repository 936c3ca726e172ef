"""From a catalog to a finished dataset. Every command that writes shards comes through here."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import pyarrow as pa

from shardwright.checks.attributes import differing_guesses, unmatched_attributes
from shardwright.engine import guards
from shardwright.engine.arrangement import Arrangement, arrange, require_same_settings
from shardwright.engine.computed import COMPUTED
from shardwright.engine.context import RunContext
from shardwright.engine.continuity import garbled_labels, source_traits, unlike_labels, unlike_members
from shardwright.engine.corrections import recorded_findings
from shardwright.engine.execute import Executed, execute
from shardwright.engine.forecast import job_warnings
from shardwright.engine.foreign_shards import ForeignShards
from shardwright.engine.not_appended import not_appended
from shardwright.engine.options import WriteOptions
from shardwright.engine.output_state import OutputState, survey
from shardwright.engine.plan import Plan, make_plan
from shardwright.engine.preview import preview
from shardwright.engine.publish import Publisher
from shardwright.engine.recipe import Recipe
from shardwright.engine.reports import save_dropped, save_features, save_findings, save_settings
from shardwright.engine.result import Action, Conversion, ShardSummary
from shardwright.engine.samples import Samples
from shardwright.engine.side_store import ChooseSideStore, SideStore, SideWriter
from shardwright.model.findings import DataError, Finding, fails, is_skippable
from shardwright.model.schema import Schema
from shardwright.model.wording import counted
from shardwright.shards.manifest import ShardRecord
from shardwright.shards.table import concatenate
from shardwright.sources.base import Catalog
from shardwright.steps.pipeline.building import Steps


@dataclass(frozen=True)
class Order:
    """What a command asks the engine for."""

    catalog: Catalog
    options: WriteOptions
    steps: Steps = Steps()  # noqa: RUF009
    settings_file: bytes | None = None
    """The settings that repeat the run, where a file can."""
    source: str | None = None
    """The name of the source, which a rerun keeps to."""
    forgotten: str | None = None
    """The flag that made the splits in OUT, or may have, if this run does not give it."""


def write_shards(order: Order, context: RunContext, choose_store: ChooseSideStore) -> Conversion:
    """Make the open context's folder hold the catalog's samples, or raise `DataError` with every finding."""
    started, catalog, options = time.monotonic(), order.catalog, order.options
    if fails(catalog.findings):
        raise DataError([*catalog.findings, *_entry_problems(catalog)])
    recipe, before = Recipe.of(catalog, order.steps, options), survey(context.out, catalog.splits)
    store = choose_store(before.manifest.points if before.manifest else None, recipe)
    if options.append:
        require_same_settings(before, recipe)
    traits = source_traits(catalog, _common_members(catalog, recipe), before.manifest, options, context.out)
    traits |= {"source": order.source} if order.source else {}
    if order.forgotten and not options.overwrite and not options.append:
        guards.refuse_lost_split(context.out, before, catalog, order.forgotten)
    samples = Samples(catalog, recipe, context, dry_run=options.dry_run)
    arrangement = arrange(catalog, context.out, before, recipe, options, samples.sizes)
    run = _Run(order, context, recipe, samples, before, arrangement, traits, store)
    result = run.dry_run() if options.dry_run else run.perform()
    return replace(result, seconds=time.monotonic() - started)


@dataclass
class _Progress:
    """What changes while shards are built."""

    state: OutputState
    publisher: Publisher
    emptied: dict[str, ShardRecord]
    warnings: list[Finding]
    actions: dict[str, Action]


@dataclass(frozen=True)
class _Run:
    order: Order
    context: RunContext
    recipe: Recipe
    samples: Samples
    before: OutputState
    arrangement: Arrangement
    traits: dict[str, Any]
    store: SideStore | None

    def dry_run(self) -> Conversion:
        progress = self._start()
        plan = self._plan(progress)
        self._raise_for([*plan.findings, *progress.warnings])
        self._guard(plan)
        shards, estimated = preview(plan, self.recipe, self.samples)
        schema = self.samples.schema if plan.unbuilt else self._schema(plan)
        findings = [*_entry_problems(self.order.catalog), *progress.warnings, *plan.findings]
        seconds = self.samples.core_seconds(sum(len(shard.entries) for shard in plan.unbuilt))
        findings += job_warnings(plan.unbuilt, seconds or 0.0, self.recipe, self.context.cluster)
        return replace(
            self._result(plan, shards, plan.stale, findings, schema),
            dry_run=True,
            sizes_estimated=estimated,
            core_seconds=seconds,
            runs_functions=self.recipe.pipeline.has_functions,
        )

    def perform(self) -> Conversion:
        out, progress = self.context.out, self._start()
        with self.store.claimed() if self.store else nullcontext() as side_writer:
            try:
                result = self._publish(self._build(progress, side_writer), progress, side_writer)
            except DataError as error:
                # If another run has taken over, the folder is no longer ours to tidy.
                self.context.confirm_lease()
                with suppress(OSError):
                    progress.publisher.back_out()
                    if file := save_findings(out, self.recipe.portable(error.findings)):
                        error.add_note(f"All findings are in {file}.")
                raise
            except KeyboardInterrupt as interrupt:
                with suppress(OSError):
                    if found := self.recipe.portable(self.context.findings):
                        interrupt.add_note(f"The findings so far are in {save_findings(out, found)}.")
                raise
        summary = (
            f"The dataset has {counted(result.samples, 'sample')} in {counted(len(result.shards), 'shard')}."
        )
        self.context.conclude(summary, result.findings)
        (out / COMPUTED).remove_tree()
        save_findings(out, self.recipe.portable([*result.findings, *result.notes]))
        save_dropped(out, result.dropped)
        save_settings(out, self.order.settings_file)
        return result

    def _start(self) -> _Progress:
        emptied = self.before.manifest.emptied if self.before.manifest else []
        return _Progress(
            self.before,
            Publisher(self.context.out, self.recipe.format, self.before),
            {
                record.fingerprint: record
                for record in emptied
                if not record.side_files_changed(self._side_stamp)
            },
            [*self.order.catalog.findings, *(self.store.warnings if self.store else ())],
            {},
        )

    def _plan(self, progress: _Progress) -> Plan:
        foreign = ForeignShards(self.context.out, self.before)
        groups, options = self.arrangement.groups, self.order.options
        return make_plan(
            groups, progress.state, self.recipe, options, progress.emptied, foreign, self._side_stamp
        )

    def _side_stamp(self, path: str) -> str:
        return (self.order.catalog.side_stamp or self.recipe.reader.side_stamp)(path)

    def _build(self, progress: _Progress, side_writer: SideWriter | None) -> Plan:
        """A plan in which every shard has its receipt."""
        out, plan = self.context.out, self._plan(progress)
        self.context.found([*progress.warnings, *plan.findings])
        if fails(plan.findings):
            raise self._failure(plan, self._check_the_rest(plan), progress)
        while True:
            self._guard(plan)
            if not plan.unbuilt:
                return plan
            guards.refuse_full_disk(out, plan, progress.state, self.recipe, self.samples)
            progress.publisher.begin(plan)
            recipes = side_writer.gather(plan, self.samples) if side_writer else None
            executed = execute(plan, self.samples, self.context, recipes=recipes)
            plan = plan.with_receipts(executed.receipts)
            progress.warnings += executed.warnings
            progress.actions |= executed.actions
            if executed.errors:
                raise self._failure(plan, executed, progress)
            if executed.emptied:
                # Shards in which every sample was left out give their numbers to the next ones.
                progress.emptied |= executed.emptied
                progress.state = survey(out, self.order.catalog.splits)
                progress.publisher.learn(progress.state)
                plan = self._plan(progress)

    def _publish(self, plan: Plan, progress: _Progress, side_writer: SideWriter | None) -> Conversion:
        out, catalog, options = self.context.out, self.order.catalog, self.order.options
        if options.append:
            progress.warnings += not_appended(catalog.splits, plan, progress.state, self.samples)
            progress.warnings += unlike_labels(plan, progress.state)
            progress.warnings += unlike_members(plan, progress.state)
        receipts, schema = plan.receipts, self._schema(plan)
        table = concatenate([receipt.rows for receipt in receipts])
        findings = [
            *progress.warnings,
            *plan.findings,
            *(finding for receipt in receipts for finding in recorded_findings(receipt)),
            *self.recipe.checks.of_table(table),
            *guards.oversized_samples(receipts, options),
            *guards.unmatched_members(self.recipe, schema),
            *(() if options.overwrite else garbled_labels(table, self.before, catalog.findings)),
        ]
        findings += [*differing_guesses(findings, table), *unmatched_attributes(self._wanted, schema, table)]
        self._raise_for(findings)
        if not options.overwrite:
            guards.refuse_foreign_shards(out, plan, ForeignShards(out, self.before))
        self.context.confirm_lease()
        if side_writer:
            findings += side_writer.expect(table, [receipt.record for receipt in receipts])
        fields = {
            "options": self.recipe.settings,
            "members": _common_members(catalog, self.recipe) or _in_every_sample(table, schema, self.recipe),
            "schema": schema,
            "arrangement": self.arrangement.record | self.traits,
            "points": self.store.link if self.store else None,
        }
        removed = progress.publisher.finish(plan, receipts, table, fields, overwrite=options.overwrite)
        save_features(out, self.recipe.format.features(schema, table))
        if side_writer:
            side_writer.finish(table)
        shards = [
            ShardSummary(r.path, r.split, r.samples, r.size, progress.actions.get(r.fingerprint, "keep"))
            for r in (receipt.record for receipt in receipts)
        ]
        return self._result(plan, shards, removed, [*plan.left_out, *findings], schema)

    @property
    def _wanted(self) -> Sequence[str]:
        """The attributes that were named, unless a step or `--members` may have taken them out."""
        wanted = self.order.catalog.options.get("attributes", "all")
        return () if wanted == "all" or self.recipe.has_given_steps or self.recipe.members else wanted

    def _schema(self, plan: Plan) -> Schema:
        """Shards from before schemas were recorded hold what was planned for them."""
        schemas = {receipt.record.schema or self.recipe.schema.described() for receipt in plan.receipts}
        ordered = sorted(schemas, key=lambda schema: (-len(schema), repr(schema)))
        return Schema(reduce(Schema.merged, ordered))

    def _check_the_rest(self, plan: Plan) -> Executed:
        """Read the other samples without writing, so that one run reports every bad one."""
        errors = [finding for finding in plan.findings if finding.is_error]
        self.context.reporter.note(
            f"{counted(len(errors), 'error')} so far, such as {errors[0]}\n"
            "Nothing will be written. Checking the other samples; Ctrl-C shows what is known."
        )
        try:
            return execute(plan, self.samples, self.context, check_only=True)
        except KeyboardInterrupt:
            return Executed(errors=self.context.findings)

    def _failure(self, plan: Plan, executed: Executed, progress: _Progress) -> DataError:
        table = concatenate([receipt.rows for receipt in plan.receipts] + executed.unbuilt_rows)
        findings = [*plan.findings, *executed.errors, *progress.warnings, *self.recipe.checks.of_table(table)]
        findings += (finding for receipt in plan.receipts for finding in recorded_findings(receipt))
        error = DataError(dict.fromkeys(finding for finding in findings if not finding.is_note))
        errors = [finding for finding in error.findings if finding.is_error]
        if not self.recipe.skips and all(map(is_skippable, errors)):
            bad = counted(len({finding.sample for finding in errors}), "bad sample")
            error.add_note(f"Mend the {bad} and run again, or add --on-error skip.")
        return error

    def _raise_for(self, findings: Sequence[Finding]) -> None:
        if fails(findings, strict=self.order.options.strict):
            error = DataError(dict.fromkeys(findings))
            if not fails(findings):
                error.add_note("With --strict, warnings fail the run.")
            raise error

    def _guard(self, plan: Plan) -> None:
        catalog = self.order.catalog
        if not plan.shards:
            empty = guards.NO_SAMPLES.finding(f"the {catalog.description} gives no sound sample")
            raise DataError([empty, *catalog.findings, *plan.left_out])
        guards.refuse_unmounted(catalog, self.before, plan)
        if not self.order.options.overwrite:
            guards.refuse_mass_drop(self.context.out, self.before, plan)

    def _result(
        self,
        plan: Plan,
        shards: list[ShardSummary],
        removed: Iterable[str],
        found: list[Finding],
        schema: Schema,
    ) -> Conversion:
        indexes = self.before.manifest.indexes if self.before.manifest else []
        findings = list(dict.fromkeys(found))
        return Conversion(
            out=str(self.context.out),
            source=self.order.catalog.description,
            format=self.recipe.format.name,
            shards=shards,
            removed=[path for path in removed if path not in indexes],
            dropped=sorted(plan.lost(self.before)),
            skipped=[finding for finding in findings if finding.is_error],
            warnings=[finding for finding in findings if not finding.is_error and not finding.is_note],
            notes=[finding for finding in findings if finding.is_note],
            steps=list(map(str, self.recipe.pipeline.steps)),
            schema=schema,
            seconds=0.0,
            resumed=self.before.unfinished,
            point_store=str(self.store.root) if self.store else None,
        )


def _entry_problems(catalog: Catalog) -> list[Finding]:
    entries = (entry for entries in catalog.splits.values() for entry in entries)
    return list(dict.fromkeys(problem for entry in entries for problem in entry.problems))


def _common_members(catalog: Catalog, recipe: Recipe) -> list[str]:
    """The members that every sample will have, or none if that is not known beforehand."""
    return list(schema) if catalog.uniform and not (schema := recipe.schema).is_open else []


def _in_every_sample(table: pa.Table, schema: Schema, recipe: Recipe) -> list[str]:
    """The members of a dataset whose samples all turned out to have the same."""
    members = sum(len(chunk.flatten()) for chunk in table["members"].chunks) if recipe.schema.is_open else 0
    return list(schema) if members == len(table) * len(schema) else []
