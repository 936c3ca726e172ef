"""What a task gives in place of a result when it kills every worker that runs it."""

from dataclasses import dataclass

from shardwright.model.findings import Finding, FindingKind, Severity

WORKER_KILLED = FindingKind(
    "worker-killed",
    Severity.ERROR,
    "Every worker that took up this shard died, also when it had nothing else to do.",
    "Most often memory ran out: raise --memory or lower --workers. "
    "Otherwise mend the sample, or list its id in --exclude FILE. Then run the same command again.",
)
OUT_OF_TIME = FindingKind(
    "out-of-time",
    Severity.ERROR,
    "A shard takes longer than a worker job's time limit, which is 30 minutes unless one is given.",
    "Raise --walltime or --cores, or lower --samples-per-shard. Then run the same command again.",
)


@dataclass(frozen=True, slots=True)
class WorkerLost:
    worker: str
    """The last one to die."""
    sample: str | None = None
    """What the task last passed to `TaskMeter.working_on`."""

    def finding(self, file: object = None, *, ran_out_of_time: bool = False) -> Finding:
        """The problem as users see it. `file` is the task's shard."""
        if ran_out_of_time:
            return OUT_OF_TIME.finding("the job that took it up reached its time limit first", file=file)
        work = "shard" if self.sample is None else "sample"
        cause = f"every worker that took up this {work} died, the last being {self.worker}"
        return WORKER_KILLED.finding(cause, sample=self.sample, file=file)
