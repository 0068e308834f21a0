"""`run_batch`, from a folder of specs to a folder of results."""

import math
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from tallywalk.batch.averages import averaged
from tallywalk.batch.local import run_locally
from tallywalk.batch.plan import Planner, find_specs
from tallywalk.batch.remote import run_remotely
from tallywalk.batch.report import report_pieces
from tallywalk.batch.rows import Batch, Row
from tallywalk.batch.run import Outcome, Run
from tallywalk.batch.store import AVERAGES, REPORT, TABLE, Record, Store, open_store, record_of, result_name
from tallywalk.batch.table import average_lines, table_lines
from tallywalk.batch.verdicts import judge
from tallywalk.clock import Clock, Progress
from tallywalk.compiler.spec.access import Folders, as_folders
from tallywalk.contract.registry import registry
from tallywalk.contract.vetting import CORE_NAMES
from tallywalk.errors import SpecError
from tallywalk.options import CountOptions
from tallywalk.solver.cluster import connect
from tallywalk.solver.runner import available_cores


def run_batch(
    folder: str | PathLike[str],
    out: str | PathLike[str],
    *,
    params: Mapping[str, Any] | None = None,
    allow_files: Folders = (),
    average: str | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> Batch:
    """Do every run under `folder` that `out` lacks. `params` and `options`, which are `count`'s, apply to each.

    With `average`, each quantity is also averaged over the values of that swept param.
    What goes wrong in one run is its row. Ctrl-C returns what is finished, with the rest marked `missing`.
    """
    chosen, clock = CountOptions(**options), Clock(progress=progress)
    if chosen.reduction and chosen.reduction not in CORE_NAMES["reduction"]:
        registry().reductions.require(chosen.reduction)
    clock.report("reading the specs")
    specs = find_specs(Path(folder))
    with (
        nullcontext() if chosen.scheduler is None else connect(chosen.scheduler) as cluster,
        open_store(Path(out), chosen.seed) as store,
    ):
        planner = Planner(params or {}, replace(chosen, seed=store.seed), [folder, *as_folders(allow_files)])
        planned = planner.plan(specs)
        if average is not None and not any(average in run.swept or run.fault for run in planned):
            raise SpecError(
                f"no spec sweeps a param {average!r} to average over", hint="List its values under `sweep`."
            )
        ledger = Ledger(store, planned, average, clock)
        try:
            with suppress(KeyboardInterrupt):
                if runs := ledger.open():
                    if cluster:
                        run_remotely(runs, cluster, ledger.finish, lambda: clock.report("waiting for a worker to join"))
                    else:
                        run_locally(runs, chosen.jobs or available_cores(), ledger.finish)
        finally:
            clock.report("writing the report")
            batch = ledger.publish()
    return batch


class Ledger:
    """The row of each run, in step with the store."""

    def __init__(self, store: Store, runs: Sequence[Run], average: str | None, clock: Clock) -> None:
        self.store, self.average, self.clock, self.ran = store, average, clock, 0
        self.rows: dict[str, Row] = {}
        self.pending: list[Run] = []
        named = {result_name(run): run for run in runs}
        store.begin(set(named))
        for name, run in named.items():
            record = store.load(run)
            self.rows[name] = Row.of(run, name, record)
            if record is None or _worth_retrying(record, run):
                self.pending.append(run)

    def open(self) -> list[Run]:
        """The runs that need a worker."""
        for run in self.pending:
            if run.fault:
                self.finish(run, Outcome("invalid", run.fault))
        if runs := [run for run in self.pending if not run.fault]:
            self.publish()  # so that no stale row is left showing if the batch is killed
            self._report()
        return runs

    def finish(self, run: Run, outcome: Outcome) -> None:
        name, record = result_name(run), record_of(run, outcome, self.store.seed)
        if self.rows[name].status in ("ok", "inconclusive"):  # the second try may have gone worse
            self.store.set_aside(name)
        self.store.save(name, record)
        self.rows[name] = Row.of(run, name, record)
        self.ran += 1
        self._report()

    def publish(self) -> Batch:
        rows = judge(list(self.rows.values()))
        averages = tuple(averaged(rows, self.average)) if self.average else ()
        batch = Batch(self.store.folder, self.store.seed, rows, self.ran, self.average, averages)
        if self.average or self.store.has_written(AVERAGES):  # so that none is left stale
            self.store.publish(AVERAGES, average_lines(averages))
        self.store.publish(TABLE, table_lines(batch.rows))
        self.store.publish(REPORT, report_pieces(batch))
        return batch

    def _report(self) -> None:
        self.clock.report(f"{self.ran:,} of {len(self.pending):,} runs", self.ran / len(self.pending))


def _worth_retrying(record: Record, run: Run) -> bool:
    """A failure may be the machine's fault. An answer stands, unless more time could improve it."""
    if (result := record["result"]) is None:
        return True
    time_limit = record["time_limit"] or math.inf
    fell_short = result["status"] != "ok" or bool(result["notes"]) or result["seconds"] >= time_limit
    return fell_short and run.time_limit > time_limit
