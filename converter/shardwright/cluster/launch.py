"""From options to a session: starts or joins the cluster that they name."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from distributed import Client, Scheduler, Security
from distributed.comm.inproc import global_manager

from shardwright.cluster import dashboard
from shardwright.cluster.checks import check_scheduler
from shardwright.cluster.client_parts import scheduler_of
from shardwright.cluster.demand import Demand, LocalWorkers
from shardwright.cluster.fleet import Fleet
from shardwright.cluster.local import ProcessFleet, ThreadFleet
from shardwright.cluster.options import ClusterOptions
from shardwright.cluster.report import performance_report
from shardwright.cluster.running import join, scheduler_watched
from shardwright.cluster.servers import HeadlessScheduler, Host, LeanWorker, lean_settings, quiet_logs
from shardwright.cluster.session import Session
from shardwright.model.progress import Reporter
from shardwright.model.wording import counted, format_size
from shardwright.storage import locate

# Dask gives up on a task when three workers have died under it. `Run` then tries it alone.
_ALLOWED_FAILURES = 2


@contextmanager
def open_session(
    options: ClusterOptions,
    client: Client | None,
    demand: Demand,
    local: LocalWorkers | None,
    reporter: Reporter,
) -> Iterator[Session]:
    report = locate(options.report) if options.report else None
    with ExitStack() as stack:
        if client is None:
            stack.enter_context(quiet_logs())
        if client is not None or options.is_running:
            client = client or stack.enter_context(join(options.where))
            with scheduler_watched(client):
                fleet, at_once = _adopt(client), options.workers
                has_page = options.dashboard_address() is not None and dashboard.extend(client, reporter)
        else:
            client, fleet = _launch(stack, options, demand, local, reporter)
            at_once = options.workers if options.submits_jobs else None
            has_page = options.dashboard_address() is not None
        session = Session(
            client,
            fleet,
            reporter,
            reads=demand.reads,
            writes=demand.writes,
            at_once=at_once,
            has_page=has_page,
        )
        with session:
            with scheduler_watched(client):
                session.wait_until_ready()
                if report:
                    stack.enter_context(performance_report(client, report, reporter))
            yield session


def _adopt(client: Client) -> Fleet:
    if scheduler_of(client).address.startswith("inproc://"):
        return ThreadFleet()
    check_scheduler(client)
    return Fleet()


def _launch(
    stack: ExitStack, options: ClusterOptions, demand: Demand, local: LocalWorkers | None, reporter: Reporter
) -> tuple[Client, Fleet]:
    profile = options.report is not None
    settings = lean_settings(profile=profile)
    if local is None or local.processes:
        # A worker gets a task only when it has a free thread, so none is queued on a busy or dying worker.
        settings["distributed.scheduler.worker-saturation"] = 1.0
    host = Host(stack, settings)
    fleet: Fleet
    if local is None:
        from shardwright.cluster.job_fleet import job_fleet
        from shardwright.cluster.job_spec import JobSpec

        spec = JobSpec(options, holds_gil=demand.holds_gil)
        scheduler = _scheduler(host, options, reporter, **spec.scheduler_options())
        fleet = stack.enter_context(
            job_fleet(scheduler, spec, spec.jobs(demand.tasks), reporter, demand.writes)
        )
    elif local.processes:
        scheduler = _scheduler(
            host, options, reporter, host="127.0.0.1", protocol="tls", security=Security.temporary()
        )
        processes = ProcessFleet(scheduler, local.size, local.processes, host.scratch, profile=profile)
        fleet = stack.enter_context(closing(processes))
    else:
        # Dask would look for a route to the internet, only to name a connection that stays in this process.
        global_manager._ip = global_manager._ip or "127.0.0.1"
        inside = {"protocol": "inproc", "security": Security(require_encryption=False)}
        scheduler = _scheduler(host, options, reporter, **inside)
        worker = {"name": "local", "nthreads": local.size.threads[0], "memory_limit": local.size.memory}
        host.start(LeanWorker, scheduler.address, **worker, **inside)
        fleet = ThreadFleet(scheduler)
    if local is not None:
        size = local.size
        reporter.note(f"Local cluster: {counted(sum(size.threads), 'thread')}, {format_size(size.memory)}")
    return host.connect(scheduler), fleet


def _scheduler(host: Host, options: ClusterOptions, reporter: Reporter, /, **listening: Any) -> Scheduler:
    address = options.dashboard_address()
    settings = {"allowed_failures": _ALLOWED_FAILURES, "dashboard": False, **listening}
    if address is None:
        return host.start(HeadlessScheduler, **settings)
    scheduler = host.start(dashboard.LazyScheduler, dashboard_address="{}:{}".format(*address), **settings)
    reporter.note(dashboard.directions(*dashboard.listening_at(scheduler)))
    return scheduler
