"""The rows of each step, with all that any output needs. A long run is swept on every core, which changes no result."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, groupby

from streameval import planning
from streameval.config.settings import Outputs
from streameval.core.findings import readings
from streameval.core.metrics.rows import OF_AUC, Plan, Reporter, Row
from streameval.core.metrics.table import METRICS
from streameval.core.windows.panes import View
from streameval.outputs.tables import sheets, text
from streameval.service import processes

_ALONE_S = 2.0  # A short run is over before other processes would have started.
_MOST_JOBS = 6  # As many as one process can slide windows for.
_TASK_CELLS = 1_500_000  # Steps are swept together up to so many.
_MOST_SHARED_CELLS = 3_000_000  # Each task under way is a copy, so larger steps stay here.
_CELLS_PER_ROW = 500  # A row's fixed cost.


def plan_for(outputs: Outputs) -> Plan:
    names = {"unresolved_events"}  # For the warning that counts are not exact.
    if outputs.compare:
        names.update(OF_AUC)
    if outputs.for_prometheus:
        names |= planning.gauge_names(outputs.results)
    if outputs.shows_findings:
        names |= readings.METRICS
    if outputs.report or outputs.fail_if or (outputs.show == "results" and outputs.format not in ("openmetrics", None)):
        names |= METRICS.keys()
    table = sheets.shown(outputs.show, text.MOST_THRESHOLDS if outputs.format == "table" else None)
    return replace(planning.plan(outputs.results, names), table=table, compares=bool(outputs.compare))


def swept(steps: Iterable[list[View]], reporter: Reporter, outputs: Outputs) -> Iterator[list[Row]]:
    """`reporter` follows `plan_for(outputs)`. Other processes make their own, since a plan cannot be pickled."""
    # Curves are larger than their histograms, and too many would wait in memory.
    jobs = 1 if outputs.show == "curves" else min(outputs.jobs or processes.cores(), _MOST_JOBS)
    alone_until_s = time.monotonic() + _ALONE_S

    def worth_sharing(views: list[View]) -> bool:
        nonlocal alone_until_s
        if _cells(views, 0) > _MOST_SHARED_CELLS:
            alone_until_s = time.monotonic() + _ALONE_S
        return jobs > 1 and time.monotonic() > alone_until_s

    for shared, run in groupby(steps, worth_sharing):
        if shared:
            yield from chain.from_iterable(processes.in_order(partial(_prepare, outputs), _tasks(run), jobs))
        else:
            yield from chain.from_iterable(map(reporter.steps, _tasks(run)))


def _cells(views: list[View], per_row: int) -> int:
    return sum(len(histogram) + per_row for view in views for histogram in view.histograms.values())


def _tasks(steps: Iterable[list[View]]) -> Iterator[list[list[View]]]:
    task, size = [], 0
    for views in steps:
        task.append(views)
        if (size := size + _cells(views, _CELLS_PER_ROW)) > _TASK_CELLS:
            yield task
            task, size = [], 0
    if task:
        yield task


def _prepare(outputs: Outputs) -> Callable[[list[list[View]]], list[list[Row]]]:
    return Reporter(plan_for(outputs)).steps
