"""Files as a run of pieces. Threads read the pieces, which are given in order, so timing changes nothing."""

import collections
import logging
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial

from streameval.errors import Failure
from streameval.events import files
from streameval.events.files import input_file
from streameval.events.files.reader import FileReader, Piece, PieceEvents
from streameval.events.origins import in_piece
from streameval.outputs.terminal import progress

PieceStarts = list[tuple[str, int]]  # The file of each piece, and the number of its first line.

log = logging.getLogger(__name__)


def read_files[T](
    reader: FileReader,
    jobs: int,
    work: Callable[[PieceEvents], T],
    examples: dict[str, str],
    starts: PieceStarts | None = None,
) -> Iterator[T]:
    """What `work` makes of each piece, on the piece's thread. `examples` gets where each reason's first reject is.

    If there is a list for the pieces' `starts`, events get their origins, which refer to it.
    """
    settings = reader.settings
    sizes = [input_file.size_of(path) for path in settings.files]
    total = None if None in sizes else sum(filter(None, sizes))
    empty = []

    def read(number: int, piece: Piece) -> tuple[PieceEvents, T]:
        part = piece()
        if starts is not None and part.batch.origins is not None:
            part = part._replace(batch=in_piece(part.batch, number, part.lines_of(part.batch.origins)))
        return part, work(part)

    with progress("Reading", total) as advance, ThreadPoolExecutor(jobs) as pool:
        for path in settings.files:
            with input_file.opened(path, settings) as file:
                tasks = (partial(read, *each) for each in enumerate(files.pieces(file, reader), len(starts or ())))
                lines = shown = 0
                for part, result in _in_order(pool, tasks, jobs + 1):
                    for reason in counts_of(part).keys() - examples.keys():
                        line = lines + part.locate(reason, int(part.rejects[reason].min())) + 1
                        examples[reason] = f"{file.unit} {line:,} of {file.name}"
                    if starts is not None:
                        starts.append((file.name, lines + 1))
                    yield result
                    lines += part.length
                    advance(file.position - shown)
                    shown = file.position
                if not file.format:
                    empty.append(file.name)
    if "unknown_label" in examples:
        examples["unknown_label"] += f"; {reader.rules.labels.listing()}"
    if len(empty) == len(settings.files):
        raise Failure(f"{', '.join(empty)} {'is' if len(empty) == 1 else 'are'} empty")
    for name in empty:
        log.warning("%s is empty", name)


def counts_of(part: PieceEvents) -> dict[str, int]:
    """Of its rejects, by reason."""
    return {reason: len(positions) for reason, positions in part.rejects.items() if len(positions)}


def _in_order[T](pool: ThreadPoolExecutor, tasks: Iterable[Callable[[], T]], most_ahead: int) -> Iterator[T]:
    """Unlike `pool.map`, this does not read all of its input first."""
    running: collections.deque[Future[T]] = collections.deque()
    for task in tasks:
        running.append(pool.submit(task))
        if len(running) > most_ahead:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()
