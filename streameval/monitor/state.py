"""A group's state is its panes and its ledger: the result of applying the entries of the delta topic in order."""

import copy
import logging
import threading
from collections.abc import Callable, Iterable

from streameval.clock import now_ms
from streameval.core.windows.delta import TOO_MANY_SERIES
from streameval.core.windows.live import LivePanes
from streameval.core.windows.series import OVERFLOW
from streameval.kafka.cluster import Offsets, Partition
from streameval.kafka.ranges import Range
from streameval.logs import Throttle
from streameval.monitor import breakdowns, ledger
from streameval.monitor.formats import NO_FINDINGS, Counts, Drop, Entry, Ledger
from streameval.monitor.history.state import History

log = logging.getLogger(__name__)

FirstOffsets = Callable[[Iterable[Partition]], Offsets]

_OBJECTIONS = {
    ledger.FOREIGN: "it counts other topics, or another field mapping",
    ledger.DAMAGED: "its offsets are not valid",
    ledger.REPEATED: "its input offsets are counted already",
}


def nothing_retained(partitions: Iterable[Partition]) -> Offsets:
    """For a state whose gaps nobody will count again."""
    return dict.fromkeys(partitions, 1 << 62)


class GroupState:
    """One thread changes it. Any other holds `lock` while it reads."""

    def __init__(
        self, panes: LivePanes, kept: Ledger | None = None, first_offsets: FirstOffsets = nothing_retained
    ) -> None:
        self.panes = panes
        self.ledger = kept or Ledger()
        self.history: History | None = None
        self.findings = NO_FINDINGS  # For the next snapshot. The thread that judges replaces it whole.
        self.lock = threading.Lock()
        self._first_offsets = first_offsets
        self._throttle = Throttle()
        panes.schedule = ledger.with_windows_of(self.ledger, panes.schedule)
        panes.breakdowns, panes.join_wait_ms = self.ledger.breakdowns, self.ledger.join_wait_ms

    def keep(self, history: History) -> None:
        """The entries that follow go to this history too."""
        history.follow(self.panes)
        self.history = history

    def only_for(self, history: History) -> GroupState:
        """A state for entries that this one has had and history has not. Its own panes are thrown away."""
        panes = LivePanes(self.panes.schedule, self.panes.index.limit)
        panes.index = copy.deepcopy(self.panes.index)
        state = GroupState(panes, copy.deepcopy(history.root.ledger), lambda _: {})
        state.keep(history)
        return state

    def check_history(self) -> None:
        """What history has missed is counted again. If the input no longer holds it, history begins again."""
        if not (history := self.history):
            return
        recounts = self._first_offsets is not nothing_retained
        with self.lock:
            missed = history.compare_with(self.ledger, self.ledger.lost if recounts else [], now_ms())
        retained_from = self._first_offsets({gap.where for gap in missed}) if missed and recounts else {}
        with self.lock:
            if missed is None or any(gap.first_offset < retained_from.get(gap.where, 0) for gap in missed):
                log.warning("history has missed events that are gone, so it begins again with the live windows")
                self.history = history = History.beginning(history.length_ms, self.panes, self.ledger)
            history.age(min(now_ms(), self.panes.input_ms))

    def to_recount(self) -> list[Range]:
        with self.lock:
            own = ledger.to_recount(self.ledger)
            return own or (ledger.to_recount(self.history.root.ledger) if self.history else [])

    def apply(self, entry: Entry, where: str = "a delta") -> None:
        if isinstance(entry, Drop):
            with self.lock:
                if not entry.model:
                    breakdowns.note_drop(self.ledger, entry.segments, self.panes)
                if self.history:
                    self.history.drop(entry)
                self.panes.drop(entry.test(), ledger.note_drop(self.ledger, entry))
        elif entry.founding and self.ledger.source:
            pass  # Replicas that start together each found the group, and the first one's offsets stand.
        elif not (reason := ledger.objection(self.ledger, entry)):
            self._add(entry)
        elif entry.recounted and (history := self.history) and not ledger.objection(history.root.ledger, entry):
            with self.lock:
                self.only_for(history).apply(entry)
                self.keep(history)
        else:
            self.skip(reason, where, _OBJECTIONS[reason])

    def skip(self, reason: str, where: str, cause: object) -> None:
        with self.lock:
            self.ledger.skipped[reason] = self.ledger.skipped.get(reason, 0) + 1
        if self._throttle.due(reason):
            log.warning("skipped %s: %s; see streameval_skipped_deltas_total", where, cause)

    def write_off_deleted(self) -> None:
        """Give up on the parts of the gaps that the input no longer holds."""
        retained_from = self._first_offsets({gap.where for gap in self.ledger.gaps}) if self.ledger.gaps else {}
        with self.lock:
            lost = ledger.write_off(self.ledger, retained_from)
        self._report(lost)

    def _add(self, counts: Counts) -> None:
        panes, delta, gaps = self.panes, counts.delta(), ledger.gaps_before(self.ledger, counts)
        # Asked at once, so that no correction in this delta is applied to an event that is lost.
        retained_from = self._first_offsets({gap.where for gap in gaps}) if gaps else {}
        refusals, ignored = panes.index.refusals, panes.ignored_corrections
        with self.lock:
            added = breakdowns.added_by(self.ledger, counts)
            ledger.enter(self.ledger, counts)
            breakdowns.enter_times(self.ledger, delta, panes, added)
            panes.join_wait_ms = self.ledger.join_wait_ms
            lost = ledger.write_off(self.ledger, retained_from)
            panes.schedule = ledger.with_windows_of(self.ledger, panes.schedule)
            coverage = ledger.coverage(self.ledger, counts.recounted)
            admitted = panes.apply(delta, counts.written_ms, counts.input_ms, coverage)
            if self.history:
                self.history.age(min(now_ms(), panes.input_ms))
                self.history.add(counts, admitted)
            if panes.crowded:
                panes.advance(now_ms())
        self._report(lost)
        if panes.index.refusals > refusals and self._throttle.due("limit"):
            log.warning(
                "the limit of %d series is reached: until they are more active than one that is live, new segment "
                "values count as %s, and new models are rejected as %s; check --by and --segment, or raise "
                "--max-series",
                panes.index.limit, OVERFLOW, TOO_MANY_SERIES,
            )  # fmt: skip
        if panes.ignored_corrections > ignored and self._throttle.due("corrections"):
            log.info("ignoring corrections to events that were never counted; see streameval_ignored_corrections_total")

    def _report(self, lost: list[Range]) -> None:
        if self._first_offsets is nothing_retained:
            cause = "their counts are not stored, and a running monitor counts them again if the input has them"
        else:
            cause = "the input no longer holds them; see streameval_lost_records_total"
        for part in lost:
            log.warning(
                "%d offsets of %s partition %d (from %d) were never counted: %s",
                part.size, part.topic, part.partition, part.first_offset, cause,
            )  # fmt: skip
