"""`evaluate --id`: one event for each id and model, with its label from --labels if that is given."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from streameval.clock import now_ms
from streameval.config.settings import LabelFiles
from streameval.core.arrays import Ints
from streameval.core.batch import NEGATIVE, NO_LABEL, Batch, Coded, Truth
from streameval.errors import Failure
from streameval.events.columns import take
from streameval.events.decoding import Rows
from streameval.events.files import arrow
from streameval.events.files.reader import REASONS, FileReader, IdentifiedBatch
from streameval.events.ids import ROW, Identified
from streameval.events.origins import as_ids, places_in_files
from streameval.events.rules import Events
from streameval.offline.id_tables import IdTables, id_tables
from streameval.offline.panes import PastPanes
from streameval.offline.reading import PieceStarts, counts_of, read_files
from streameval.offline.results import check_rejected
from streameval.units import format_duration

log = logging.getLogger(__name__)

_WITHDRAWN = -1
_CARRIED = ("scores", "weights", "origins")


def count(panes: PastPanes, reader: FileReader, jobs: int, starts: PieceStarts | None) -> None:
    labels, read = reader.settings.labels, 0
    with id_tables(jobs) as tables:
        matches = _Matches(tables, labels, now_ms())
        if labels:
            # Rejects among the labels are judged apart, or many events would hide that a few labels are all bad.
            rejected: Counter[str] = Counter()
            examples: dict[str, str] = {}
            for piece in _pieces(FileReader(labels.files, now_ms(), "label"), jobs, rejected, examples):
                matches.add_labels(piece)
                read += len(piece.ids) + len(piece.deletes.ids)
            # Spark and others write a null by leaving its field out. Only a file with no label at all is at fault.
            if matches.labels_read and (without := rejected.pop("missing_label", 0)):
                log.info("passed over %s rows of --labels that have no label", f"{without:,}")
                read += without
            check_rejected(rejected, read, examples, panes.period.max_rejected, REASONS)
        events = 0
        for piece in _pieces(reader, jobs, panes.rejected, panes.examples, starts):
            matches.add_events(piece)
            events += len(piece.ids) + len(piece.deletes.ids)
        for batch in matches.batches():
            builder = panes.steps.builder()
            builder.add(reader.rules.to_count(Events(_locatable(batch), Rows({}, None, {}), slice(None), {})))
            panes.apply(builder.flush())
        if labels and matches.waiting:
            panes.join_wait_ms = labels.horizon or 0
        panes.events = events  # Rejects are a share of the rows that were read, repeats included.


def _pieces(
    reader: FileReader, jobs: int, rejected: Counter[str], examples: dict[str, str], starts: PieceStarts | None = None
) -> Iterator[Identified]:
    for part in read_files(reader, jobs, lambda part: part, examples, starts):
        assert isinstance(part.batch, IdentifiedBatch)
        rejected.update(counts_of(part))
        found = part.batch.identified
        if starts is not None and part.batch.origins is not None:
            found = found._replace(events=found.events.numbered(part.batch.origins))
        yield found


class _Matches:
    """Takes the pieces of the files in their order, and gives batches that hold all the events of their ids."""

    def __init__(self, tables: IdTables, labels: LabelFiles | None, now_ms: int) -> None:
        self._tables, self._settings, self._now_ms = tables, labels, now_ms
        self._rows = 0
        self._labels: dict[tuple[int, Truth], int] = {}  # A number for each class, or set of classes, that was seen.
        self._template: Batch | None = None  # No rows, but the columns that the events have.
        self.labels_read = 0
        self.waiting = 0  # Events that will turn negative unless a label comes within their horizon.

    def add_events(self, piece: Identified) -> None:
        batch, (places, deleted_at) = piece.events.batch, self._places(piece)
        self._tables.add("deletes", {"id": _binary(piece.deletes.ids), "place": deleted_at})
        if self._settings:
            silent = piece.expected & (self._settings.no_label == "negative")
            otherwise = np.where(silent, self._number(NEGATIVE, ()), self._number(NO_LABEL, None))
        else:
            otherwise = self._numbers(batch)
        ids = _binary(piece.ids)
        if ROW in b"".join(piece.ids):
            later = [id_ for id_ in piece.ids if ROW in id_]
            firsts = [id_.partition(ROW)[0] for id_ in later]
            self._tables.add("later_rows", {"id": _binary(later), "first_id": _binary(firsts)})
        # `classes` carries each event's row through the split by model.
        for number, part in enumerate(replace(batch, classes=np.arange(len(batch)), labels=None).each_model()):
            rows = part.classes
            self._template = part.take(slice(0))
            keys = {"id": ids.take(rows), "place": places[rows] + number, "otherwise": otherwise[rows]}
            self._tables.add("events", keys | _columns(part))

    def add_labels(self, piece: Identified) -> None:
        batch, deletes, (places, deleted_at) = piece.events.batch, piece.deletes, self._places(piece)
        self.labels_read += int(np.count_nonzero(batch.classes != NO_LABEL))
        times_ms = np.full(len(batch), np.nan) if batch.times_ms is None else batch.times_ms
        times_ms = np.concatenate([times_ms, deletes.times_ms])
        numbers = np.where(batch.classes == NO_LABEL, _WITHDRAWN, self._numbers(batch))
        columns = {
            "id": _binary(piece.ids + deletes.ids),
            "place": np.concatenate([places, deleted_at]),
            "time_ms": pa.array(np.nan_to_num(times_ms, posinf=0).astype(np.int64), mask=~np.isfinite(times_ms)),
            "label": np.concatenate([numbers, np.full(len(deleted_at), _WITHDRAWN)]),
            "deletes": np.arange(len(times_ms)) >= len(batch),
        }
        self._tables.add("labels", columns)

    def batches(self) -> Iterator[Batch]:
        if self._template is None:
            return
        horizon_ms = self._settings.horizon if self._settings else None
        self._match(len(self._template.by), horizon_ms)
        unlabelled = self._number(NO_LABEL, None)
        classes, truths = zip(*self._labels, strict=True)
        for table in self._tables.matched():
            batch = _batch(self._template, table)
            labels, otherwise = (arrow.values(table[name].combine_chunks()) for name in ("label", "otherwise"))
            numbers = np.where(labels == _WITHDRAWN, otherwise, labels)
            if horizon_ms and batch.times_ms is not None:
                waits = (labels == _WITHDRAWN) & (numbers != unlabelled) & (batch.times_ms + horizon_ms > self._now_ms)
                numbers[waits] = unlabelled
                self.waiting += int(waits.sum())
            yield replace(
                batch,
                classes=np.array(classes, np.uint8).take(numbers),
                labels=Coded(numbers, truths) if batch.targets else None,
            )
        if self.waiting:
            waiting = f"{self.waiting:,}"
            log.info("%s events with no label stay unlabelled, since their --label-horizon has not passed", waiting)

    def _match(self, by: int, horizon_ms: int | None) -> None:
        left_out = self._tables.match(by=by, first_stands=bool(self._settings), horizon_ms=horizon_ms)
        if left_out.repeats:
            which = "first" if self._settings else "last"
            log.info("left out %s repeated rows; the %s for each id and model counts", f"{left_out.repeats:,}", which)
        if self.labels_read and left_out.orphans == self.labels_read:
            raise Failure(
                f"none of the {left_out.orphans:,} labels has the id of an event; check --id and --label-id. "
                "Ids are compared as text, so 007 is not 7"
            )
        if left_out.orphans:
            level = logging.WARNING if left_out.orphans > self.labels_read / 2 else logging.INFO
            log.log(
                level, "%s of %s labels have an id that no event has", f"{left_out.orphans:,}", f"{self.labels_read:,}"
            )
        if left_out.late:
            log.warning(
                "left out %s of %s labels that are further from their events than --label-horizon %s",
                f"{left_out.late:,}", f"{self.labels_read:,}", format_duration(horizon_ms or 0),
            )  # fmt: skip

    def _places(self, piece: Identified) -> tuple[Ints, Ints]:
        """Of its events and its deletes: numbers in the order of the input, with room for each of an event's scores."""
        deletes, apart = piece.deletes.records, len(piece.events.batch.models) or 1
        order = np.argsort(np.concatenate([deletes, piece.events.records()]), kind="stable")
        places = np.empty(len(order), np.int64)
        places[order] = (self._rows + np.arange(len(order))) * apart
        self._rows += len(order)
        return places[len(deletes) :], places[: len(deletes)]

    def _number(self, class_: int, truth: Truth) -> int:
        return self._labels.setdefault((class_, truth), len(self._labels))

    def _numbers(self, batch: Batch) -> Ints:
        codes, truths = batch.labels or Coded(batch.classes, [(), None, None])
        used, first, codes = np.unique(codes, return_index=True, return_inverse=True)
        numbers = list(map(self._number, batch.classes[first].tolist(), take(truths, used), strict=True))
        return np.array(numbers, np.int64).take(codes)


def _locatable(batch: Batch) -> Batch:
    """So that its mistakes can be given their places and ids."""
    origins, ids = batch.origins, batch.ids
    if origins is None or ids is None:
        return batch

    def locate(rows: Ints) -> tuple[Ints, list[str | None]]:
        found = [id_.partition(ROW)[0].decode(errors="replace") for id_ in take(ids.values, ids.codes[rows])]
        return places_in_files(origins[rows]), as_ids(found)

    return replace(batch, origins=np.arange(len(batch)), locate=locate)


def _binary(ids: list[bytes]) -> Any:
    return pa.array(ids, pa.binary())


def _columns(batch: Batch) -> dict[str, Any]:
    """Flat columns, which `_batch` turns back. Names are numbered, since DuckDB takes no account of letter case."""
    size = len(batch)
    columns: dict[str, Any] = {"time_ms": pa.nulls(size, pa.int64()) if batch.times_ms is None else batch.times_ms}
    for name in _CARRIED:
        if (array := getattr(batch, name)) is not None:
            for number, column in enumerate(array.T if array.ndim > 1 else [array]):
                columns[f"{name}_{number}"] = np.ascontiguousarray(column)
    for name, named in (("by", batch.by), ("segment", batch.segments)):
        for number, (codes, values) in enumerate(named.values()):
            used, codes = np.unique(codes, return_inverse=True)  # The values of rejected rows may not be text at all.
            columns[f"{name}_{number}"] = pa.array(take(values, used), pa.string()).take(codes)
    return columns


def _batch(template: Batch, table: Any) -> Batch:
    def numbers(name: str) -> Any:
        return arrow.values(table[name].combine_chunks())

    def named(name: str, names: dict[str, Coded]) -> dict[str, Coded]:
        return {each: arrow.coded(table[f"{name}_{n}"].combine_chunks()) for n, each in enumerate(names)}

    arrays: dict[str, Any] = {}
    for name in _CARRIED:
        if (array := getattr(template, name)) is not None:
            columns = [numbers(f"{name}_{number}") for number in range(array.shape[1] if array.ndim > 1 else 1)]
            arrays[name] = np.column_stack(columns) if array.ndim > 1 else columns[0]
    ids = table["id"].combine_chunks().dictionary_encode()
    return replace(
        template,
        **arrays,
        times_ms=None if template.times_ms is None else numbers("time_ms"),
        by=named("by", template.by),
        segments=named("segment", template.segments),
        ids=Coded(arrow.values(ids.indices), ids.dictionary.to_pylist()),
    )
