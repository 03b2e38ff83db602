"""The books are the state and its ledger: the result of applying the entries of the delta topic in order."""

import logging
import threading

from streameval.clock import now_ms
from streameval.core.counter import TOO_MANY_SERIES
from streameval.core.series import OVERFLOW
from streameval.core.state import State
from streameval.kafka import ledger
from streameval.kafka.formats import Drop, Entry, Ledger
from streameval.logs import Sparing

log = logging.getLogger(__name__)


class Books:
    def __init__(self, state: State, kept: Ledger | None = None) -> None:
        self.state = state
        self.ledger = kept or Ledger()
        self.lock = threading.Lock()  # Held by whoever reads or changes either.
        self._sparing = Sparing()

    def apply(self, entry: Entry) -> None:
        if isinstance(entry, Drop):
            with self.lock:
                self.state.drop(entry.covers)
            return
        delta, refusals = entry.delta(), self.state.index.refusals
        with self.lock:
            gaps = ledger.enter(self.ledger, entry)
            if gaps is not None:
                self.state.apply(delta, entry.written_ms)
            if self.state.crowded:
                self.state.advance(now_ms())
        for gap in gaps or ():
            log.warning(
                "%d offsets of %s partition %d (from %d) were never counted: they or their deltas were deleted "
                "first, or the group's offsets were moved on; see streameval_lost_records_total",
                gap.next_offset - gap.first_offset, gap.topic, gap.partition, gap.first_offset,
            )  # fmt: skip
        if self.state.index.refusals > refusals and self._sparing.due("limit"):
            log.warning(
                "the limit of %d series is reached: new segment values count as %s, and new groups are rejected "
                "as %s; raise --max-series, or use `streameval drop`",
                self.state.index.limit, OVERFLOW, TOO_MANY_SERIES,
            )  # fmt: skip
