"""The rules of the join, for one id at a time: no I/O and no clock.

A prediction has the class of the latest label whose time is within the horizon of its own, unless that label is
withdrawn. That is a function of the set of events, so neither their order nor their repetition can change it.
"""

from bisect import insort
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from operator import attrgetter

from streameval.core.batch import NO_LABEL, Truth
from streameval.join.formats import UNSENT, IdState, Label, Prediction, Scores
from streameval.units import HOUR, MINUTE

MOST_PER_ID = 100
# Kafka takes a record that is stamped an hour ahead, and an event may be an hour ahead of its record.
MOST_AHEAD_MS = 2 * HOUR

Emit = Callable[[bytes, Prediction], None]  # An id, and its prediction, which is about to change class.

_ORDER = attrgetter("time_ms", "written_ms", "offset")  # Of two with one time, the one written to Kafka later is later.


@dataclass
class TransactionTotals:
    """What one transaction did. It counts only if that commits."""

    counts: Counter[str] = field(default_factory=Counter)
    rejected: Counter[str] = field(default_factory=Counter)
    delays_ms: list[int] = field(default_factory=list)  # One for each prediction that got its first label.
    pending: int = 0


class Matching:
    def __init__(self, horizon_ms: int, no_label_class: int, emit: Emit) -> None:
        self._horizon_ms, self._no_label_class, self._emit = horizon_ms, no_label_class, emit
        # Deadlines are rounded up, so that many ids share one deadline.
        self._step_ms = min(max(horizon_ms // 1000, 100), MINUTE)
        self.totals = TransactionTotals()

    def add_prediction(self, state: IdState, prediction: Prediction, now_ms: int) -> None:
        for other in state.predictions:
            if other.model == prediction.model and not self._adds_scores(prediction, other):
                return
        if len(state.predictions) == MOST_PER_ID:
            self.totals.rejected["too_many_predictions"] += 1
            return
        if state.labels and not state.predictions:
            for label in state.labels:
                if abs(label.time_ms - prediction.time_ms) > self._horizon_ms and label.class_ != NO_LABEL:
                    self.totals.counts["late_labels"] += 1
        prediction.due_ms = self._set_deadlines(state, prediction.time_ms, now_ms)
        state.predictions.append(prediction)
        self.totals.pending += 1

    def _adds_scores(self, prediction: Prediction, earlier: Prediction) -> bool:
        """Leave the prediction only the named scores that the earlier one lacks, and count it if it repeats any."""
        new, old = _listed(prediction.score), _listed(earlier.score)
        repeated = [at for at, pair in enumerate(zip(new, old, strict=True)) if None not in pair]
        if repeated:
            self.totals.counts["duplicate_predictions"] += 1
        if any(new[at] != old[at] for at in repeated):
            self.totals.counts["conflicting_predictions"] += 1
        for at in repeated:
            new[at] = None
        return new.count(None) < len(new)

    def add_label(self, state: IdState, label: Label, now_ms: int) -> None:
        due_ms = self._set_deadlines(state, label.time_ms, now_ms)
        if label.class_ != NO_LABEL:  # A withdrawal is never an orphan, or late.
            label.due_ms = due_ms
            for prediction in state.predictions:
                if abs(label.time_ms - prediction.time_ms) <= self._horizon_ms:
                    break
            else:
                if state.predictions:
                    self.totals.counts["late_labels"] += 1
        insort(state.labels, label, key=_ORDER)
        if len(state.labels) > MOST_PER_ID and state.labels.pop(0).due_ms:
            self.totals.counts["orphan_labels"] += 1

    def _set_deadlines(self, state: IdState, time_ms: int, now_ms: int) -> int:
        """Keep the id for long enough, and return when this event's wait ends.

        That is never before now, since the event that it waits for may be in Kafka and not read yet.
        """
        step_ms, horizon_ms = self._step_ms, self._horizon_ms
        if time_ms > now_ms + MOST_AHEAD_MS:  # One wrong time must not keep the state from being trimmed.
            time_ms = now_ms + MOST_AHEAD_MS
        # A second horizon, for a label or prediction that is in time but slow to reach Kafka.
        forget_ms = -(((time_ms if time_ms > now_ms else now_ms) + 2 * horizon_ms) // -step_ms) * step_ms
        if forget_ms > state.forget_ms:
            state.forget_ms = forget_ms
        due_ms = -((time_ms + horizon_ms) // -step_ms) * step_ms
        return due_ms if due_ms > now_ms else now_ms  # This runs for every event, and `max` is slower.

    def latest_deadline_ms(self, now_ms: int) -> int:
        """No event that has been added by now is remembered for longer."""
        return now_ms + MOST_AHEAD_MS + 2 * self._horizon_ms + self._step_ms

    def reschedule(self, id_: bytes, state: IdState, now_ms: int) -> None:
        """Undo what a clock that was ahead has done: waits that ended too soon, and deadlines that are too late."""
        fresh = IdState()
        for label in state.labels:
            label.due_ms = min(label.due_ms, self._set_deadlines(fresh, label.time_ms, now_ms))
        for prediction in state.predictions:
            due_ms = self._set_deadlines(fresh, prediction.time_ms, now_ms)
            if prediction.due_ms:
                prediction.due_ms = min(prediction.due_ms, due_ms)
            elif not prediction.labelled and prediction.time_ms + self._horizon_ms > now_ms:
                prediction.due_ms = due_ms
                self.totals.pending += 1
                self._move(id_, prediction, NO_LABEL)
        state.forget_ms = min(state.forget_ms, fresh.forget_ms)

    def settle(self, id_: bytes, state: IdState, now_ms: int) -> None:
        """Bring the output into line with what has been added."""
        totals = self.totals
        for prediction in state.predictions:
            latest = self._latest_label(state, prediction) if state.labels else None
            if latest is None:
                if prediction.labelled:  # It waits again, as if it had never had a label.
                    prediction.labelled = False
                    prediction.due_ms = self._set_deadlines(state, prediction.time_ms, now_ms)
                    totals.pending += 1
                    totals.counts["withdrawn"] += 1
                    self._move(id_, prediction, NO_LABEL)
                elif prediction.class_ == UNSENT:
                    self._move(id_, prediction, NO_LABEL)
                continue
            if not prediction.labelled:
                totals.delays_ms.append(latest.time_ms - prediction.time_ms)
                if prediction.due_ms:
                    totals.pending -= 1
                prediction.labelled, prediction.due_ms = True, 0
            elif latest.class_ != prediction.class_ or latest.truth != prediction.truth:
                totals.counts["corrected"] += 1
            self._move(id_, prediction, latest.class_, latest.truth)

    def _latest_label(self, state: IdState, prediction: Prediction) -> Label | None:
        """None if there is none, or it is withdrawn. Those in time have found their prediction, so their waits end."""
        labels: list[Label] = []
        deletes: list[Label] = []
        for label in state.labels:
            if abs(label.time_ms - prediction.time_ms) <= self._horizon_ms:
                label.due_ms = 0
                (deletes if label.deletes else labels).append(label)
        for label in reversed(labels):
            if not deletes or not any(_takes_back(delete, label) for delete in deletes):
                return None if label.class_ == NO_LABEL else label
        return None

    def expire(self, id_: bytes, state: IdState, complete_ms: int) -> bool:
        """End the waits that are over, given that every input is complete up to this time. True if any was."""
        ended = False
        for prediction in state.predictions:
            if 0 < prediction.due_ms <= complete_ms:
                prediction.due_ms, ended = 0, True
                self.totals.pending -= 1
                self.totals.counts["expired"] += 1
                self._move(id_, prediction, self._no_label_class if prediction.expected else NO_LABEL)
        for label in state.labels:
            if 0 < label.due_ms <= complete_ms:
                label.due_ms, ended = 0, True
                self.totals.counts["orphan_labels"] += 1
        return ended

    def _move(self, id_: bytes, prediction: Prediction, class_: int, truth: Truth = None) -> None:
        if class_ != prediction.class_ or truth != prediction.truth:
            self._emit(id_, prediction)
            prediction.class_, prediction.truth = class_, truth


def _listed(scores: Scores) -> list[float | list[float] | None]:
    return scores if isinstance(scores, list) else [scores]


def _takes_back(delete: Label, label: Label) -> bool:
    is_later = (delete.written_ms, delete.offset) > (label.written_ms, label.offset)
    return is_later and (label.by_key or not delete.by_key)


def next_due_ms(state: IdState) -> int:
    due_ms = state.forget_ms
    for events in (state.predictions, state.labels):
        for event in events:
            if 0 < event.due_ms < due_ms:
                due_ms = event.due_ms
    return due_ms
