"""`evaluate`: files into results."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from streameval import logs
from streameval.clock import now_ms
from streameval.config.settings import Files, Outputs, Period
from streameval.core.windows.delta import Delta
from streameval.core.windows.maturity import Profile
from streameval.core.windows.series import Model
from streameval.errors import Failure, UsageError, needs_extra
from streameval.events.fields import MappedFields
from streameval.events.files import input_file, listing
from streameval.events.files.reader import REASONS, FileReader, PieceEvents
from streameval.events.ids import before
from streameval.offline.panes import PastPanes
from streameval.offline.reading import PieceStarts, counts_of, read_files
from streameval.offline.results import deliver, prepare
from streameval.service import processes

log = logging.getLogger(__name__)

_MOST_JOBS = 8  # By default. One thread cuts the pieces and adds their counts, and it cannot feed more.


def evaluate(settings: Files, period: Period, outputs: Outputs) -> None:
    paths = listing.data_files(settings.files)
    settings = replace(settings, files=paths)
    if labels := settings.labels:
        label_paths = listing.data_files(labels.files.files)
        if input_file.STDIN in paths and input_file.STDIN in label_paths:
            raise UsageError("stdin can hold the events or the labels, but not both")
        settings = replace(settings, labels=replace(labels, files=replace(labels.files, files=label_paths)))
        paths += label_paths
    if not settings.id and before(MappedFields.of(settings.input.mapping).score):
        log.warning("if these are change events, each update counts again; name the row's key, as in --id after.id")
    outputs = replace(outputs, files=paths)
    with prepare(period, outputs) as panes:
        starts: PieceStarts = []
        _count_files(panes, settings, starts if period.lists_mistakes else None)
        if not settings.needs_time and all(map(input_file.size_of, paths)):  # A pipe cannot be read again.
            panes.timed_profiles = partial(_timed_profiles, settings, period)
        deliver(panes, replace(outputs, pieces=tuple(starts)), REASONS)


def _timed_profiles(settings: Files, period: Period) -> Mapping[Model, Profile]:
    """Only if some labels are missing, a second pass finds where in time. Times that are absent or bad are no fault."""
    input_ = replace(settings.input, mapping=replace(settings.input.mapping, segment=()))
    with PastPanes(period) as panes, logs.muted():  # The first pass has said it all.
        try:
            _count_files(panes, replace(settings, input=input_, needs_time=True))
        except Failure:
            return {}
        return panes.profiles()


def _count_files(panes: PastPanes, settings: Files, starts: PieceStarts | None = None) -> None:
    reader, jobs = FileReader(settings, now_ms()), panes.period.jobs or min(processes.cores(), _MOST_JOBS)
    if settings.id:
        with needs_extra("files", "--id"):
            from streameval.offline import by_id
        by_id.count(panes, reader, jobs, starts)
        return
    for delta in read_files(reader, jobs, partial(_count, panes), panes.examples, starts):
        panes.apply(delta)


def _count(panes: PastPanes, part: PieceEvents) -> Delta:
    builder = panes.steps.builder()
    builder.add(part.batch)
    builder.rejected.update(counts_of(part))
    return builder.flush()
