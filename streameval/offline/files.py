"""`evaluate`: files into results. Threads count the pieces, which are added in order, so timing changes nothing."""

import collections
import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import TypeVar

from streameval.clock import now_ms
from streameval.config.settings import Files, Outputs, Period
from streameval.core.windows.delta import Delta
from streameval.core.windows.maturity import Profile
from streameval.core.windows.series import Model
from streameval.errors import Failure
from streameval.events import files
from streameval.events.files import input_file, listing
from streameval.events.files.reader import REASONS, FileReader, Piece, PieceEvents
from streameval.offline.panes import PastPanes
from streameval.offline.results import deliver, prepare
from streameval.outputs.terminal import progress
from streameval.service import processes

T = TypeVar("T")

_MOST_JOBS = 8  # By default. One thread cuts the pieces and adds their counts, and it cannot feed more.

log = logging.getLogger(__name__)


def evaluate(settings: Files, period: Period, outputs: Outputs) -> None:
    paths = listing.data_files(settings.files)
    settings, outputs = replace(settings, files=paths), replace(outputs, files=paths)
    with prepare(period, outputs) as panes:
        _count_files(panes, settings)
        if not settings.needs_time and all(map(input_file.size_of, paths)):  # A pipe cannot be read again.
            panes.timed_profiles = partial(_timed_profiles, settings, period)
        deliver(panes, outputs, REASONS)


def _timed_profiles(settings: Files, period: Period) -> Mapping[Model, Profile]:
    """Only if some labels are missing, a second pass finds where in time. Times that are absent or bad are no fault."""
    input_ = replace(settings.input, mapping=replace(settings.input.mapping, segment=()))
    with PastPanes(period) as panes:
        try:
            _count_files(panes, replace(settings, input=input_, needs_time=True))
        except Failure:
            return {}
        return panes.profiles()


def _count_files(panes: PastPanes, settings: Files) -> None:
    reader = FileReader(settings, now_ms())
    sizes = [input_file.size_of(path) for path in settings.files]
    jobs = panes.period.jobs or min(processes.cores(), _MOST_JOBS)
    total = None if None in sizes else sum(filter(None, sizes))
    empty = []
    with progress("Reading", total) as advance, ThreadPoolExecutor(jobs) as pool:
        for path in settings.files:
            with input_file.opened(path, settings) as file:
                tasks = (partial(_count, panes, piece) for piece in files.pieces(file, reader))
                lines = shown = 0
                for part, delta in _in_order(pool, tasks, jobs + 1):
                    for reason in delta.rejected.keys() & part.rejects.keys() - panes.examples.keys():
                        line = lines + part.locate(reason, int(part.rejects[reason].min())) + 1
                        panes.examples[reason] = f"{file.unit} {line:,} of {file.name}"
                    panes.apply(delta)
                    lines += part.length
                    advance(file.position - shown)
                    shown = file.position
                if not file.format:
                    empty.append(file.name)
    if "unknown_label" in panes.examples:
        panes.examples["unknown_label"] += f"; {reader.rules.labels.listing()}"
    if len(empty) == len(settings.files):
        raise Failure(f"{', '.join(empty)} {'is' if len(empty) == 1 else 'are'} empty")
    for name in empty:
        log.warning("%s is empty", name)


def _count(panes: PastPanes, piece: Piece) -> tuple[PieceEvents, Delta]:
    part = piece()
    builder = panes.steps.builder()
    builder.add(part.batch)
    builder.rejected.update({reason: len(positions) for reason, positions in part.rejects.items() if len(positions)})
    return part, builder.flush()


def _in_order(pool: ThreadPoolExecutor, tasks: Iterable[Callable[[], T]], most_ahead: int) -> Iterator[T]:
    """Unlike `pool.map`, this does not read all of its input first."""
    running: collections.deque[Future[T]] = collections.deque()
    for task in tasks:
        running.append(pool.submit(task))
        if len(running) > most_ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
