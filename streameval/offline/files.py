"""Files into a history. Pieces are counted on several threads but added in order, so timing changes no result."""

import collections
import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import TypeVar

from streameval.clock import now_ms
from streameval.config import Config
from streameval.core.windows.delta import Delta
from streameval.errors import Failure
from streameval.events import files
from streameval.events.files import source
from streameval.events.files.reading import Part, Piece, Reading
from streameval.offline.panes import PastPanes
from streameval.outputs.terminal import progress
from streameval.service import processes

T = TypeVar("T")

_MOST_JOBS = 8  # By default. One thread cuts the pieces and adds their counts, and it cannot feed more.

log = logging.getLogger(__name__)


def count_files(history: PastPanes, config: Config) -> None:
    reading = Reading(config.file_input, now_ms())
    sizes = [source.size_of(path) for path in config.files]
    jobs = config.jobs or min(processes.cores(), _MOST_JOBS)
    total = None if None in sizes else sum(filter(None, sizes))
    empty = []
    with progress("Reading", total) as advance, ThreadPoolExecutor(jobs) as pool:
        for path in config.files:
            with source.opened(path, config.file_input) as file:
                tasks = (partial(_count, history, piece) for piece in files.pieces(file, reading))
                lines = shown = 0
                for part, delta in _in_order(pool, tasks, jobs + 1):
                    for reason in delta.rejected.keys() & part.rejects.keys() - history.examples.keys():
                        line = lines + part.locate(reason, int(part.rejects[reason].min())) + 1
                        history.examples[reason] = f"{file.unit} {line:,} of {file.name}"
                    history.apply(delta)
                    lines += part.length
                    advance(file.position - shown)
                    shown = file.position
                empty += [] if file.format else [file.name]
    if "unknown_label" in history.examples:
        history.examples["unknown_label"] += f"; {reading.reader.rules.labels.listing()}"
    if len(empty) == len(config.files):
        raise Failure(f"{', '.join(empty)} {'is' if len(empty) == 1 else 'are'} empty")
    for name in empty:
        log.warning("%s is empty", name)


def _count(history: PastPanes, piece: Piece) -> tuple[Part, Delta]:
    part = piece()
    counter = history.counter()
    counter.add(part.batch)
    counter.rejected.update({reason: len(positions) for reason, positions in part.rejects.items() if len(positions)})
    return part, counter.flush()


def _in_order(pool: ThreadPoolExecutor, tasks: Iterable[Callable[[], T]], most_ahead: int) -> Iterator[T]:
    """Unlike `pool.map`, this does not read all of its input first."""
    running: collections.deque[Future[T]] = collections.deque()
    for task in tasks:
        running.append(pool.submit(task))
        if len(running) > most_ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
