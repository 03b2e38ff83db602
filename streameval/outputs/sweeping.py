"""The rows of each step. A long run of steps is swept on every core, which changes no result."""

import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, groupby

from streameval.config import Config
from streameval.config.settings import Results
from streameval.core.metrics.rows import Plan, Reporter, Row
from streameval.core.windows.panes import View
from streameval.service import processes

Planner = Callable[[Results], Plan]  # A plan cannot be pickled, but the way to make one can.

_ALONE_S = 2.0  # A short run is over before other processes would have started.
_MOST_JOBS = 6  # As many as one process can slide windows for.
_TASK_CELLS = 500_000
_MOST_SHARED_CELLS = 3_000_000  # Each task under way is a copy, so larger steps stay here.
_CELLS_PER_ROW = 3000  # A row's fixed cost.


def swept(steps: Iterable[list[View]], planner: Planner, config: Config) -> Iterator[list[Row]]:
    jobs = min(config.jobs or processes.cores(), _MOST_JOBS)
    reporter, alone_until_s = Reporter(planner(config.results)), time.monotonic() + _ALONE_S

    def worth_sharing(views: list[View]) -> bool:
        nonlocal alone_until_s
        if _cells(views, 0) > _MOST_SHARED_CELLS:
            alone_until_s = time.monotonic() + _ALONE_S
        return jobs > 1 and time.monotonic() > alone_until_s

    for shared, run in groupby(steps, worth_sharing):
        if shared:
            yield from chain.from_iterable(processes.in_order(partial(_prepare, planner, config), _tasks(run), jobs))
        else:
            yield from map(reporter.rows, run)


def _cells(views: list[View], per_row: int) -> int:
    return sum(len(cells) + per_row for view in views for cells in view.histograms.values())


def _tasks(steps: Iterable[list[View]]) -> Iterator[list[list[View]]]:
    task, size = [], 0
    for views in steps:
        task.append(views)
        if (size := size + _cells(views, _CELLS_PER_ROW)) > _TASK_CELLS:
            yield task
            task, size = [], 0
    yield task


def _prepare(planner: Planner, config: Config) -> Callable[[list[list[View]]], list[list[Row]]]:
    reporter = Reporter(planner(config.results))
    return lambda task: list(map(reporter.rows, task))
