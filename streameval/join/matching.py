"""The rules of the join, for one id at a time: no I/O and no clock.

A prediction has the class of the latest label whose time is within the horizon of its own. That is a function of
the set of events, so neither their order nor their repetition can change it.
"""

from bisect import insort
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from streameval.core.batch import NO_LABEL
from streameval.join.formats import UNSENT, Case, Label, Prediction
from streameval.units import HOUR, MINUTE

MOST_PER_ID = 100
# Kafka takes a record that is stamped an hour ahead, and an event may be an hour ahead of its record.
MOST_AHEAD_MS = 2 * HOUR

Emit = Callable[[bytes, Prediction], None]  # An id, and its prediction, which is about to change class.


@dataclass
class Tally:
    """What one transaction did. It counts only if that commits."""

    counts: Counter[str] = field(default_factory=Counter)
    rejected: Counter[str] = field(default_factory=Counter)
    delays_ms: list[int] = field(default_factory=list)  # One for each prediction that got its first label.
    pending: int = 0


class Matching:
    def __init__(self, horizon_ms: int, silent_class: int, emit: Emit) -> None:
        self._horizon_ms, self._silent_class, self._emit = horizon_ms, silent_class, emit
        # Deadlines are rounded up, so that many ids share an alarm.
        self._step_ms = min(max(horizon_ms // 1000, 100), MINUTE)
        self.tally = Tally()

    def add_prediction(self, case: Case, prediction: Prediction, now_ms: int) -> None:
        for other in case.predictions:
            if other.group == prediction.group:
                self.tally.counts["duplicate_predictions"] += 1
                if other.score != prediction.score:
                    self.tally.counts["conflicting_predictions"] += 1
                return
        if len(case.predictions) == MOST_PER_ID:
            self.tally.rejected["too_many_predictions"] += 1
            return
        if case.labels and not case.predictions:
            late = (abs(label.time_ms - prediction.time_ms) > self._horizon_ms for label in case.labels)
            self.tally.counts["late_labels"] += sum(late)
        prediction.due_ms = self._admit(case, prediction.time_ms, now_ms)
        case.predictions.append(prediction)
        self.tally.pending += 1

    def add_label(self, case: Case, label: Label, now_ms: int) -> None:
        label.due_ms = self._admit(case, label.time_ms, now_ms)
        if case.predictions and all(abs(label.time_ms - p.time_ms) > self._horizon_ms for p in case.predictions):
            self.tally.counts["late_labels"] += 1
        insort(case.labels, label)
        if len(case.labels) > MOST_PER_ID and case.labels.pop(0).due_ms:
            self.tally.counts["orphan_labels"] += 1

    def _admit(self, case: Case, time_ms: int, now_ms: int) -> int:
        """When an event's wait ends. Never before now: its partner may be among what is not read yet."""
        step_ms, horizon_ms = self._step_ms, self._horizon_ms
        if time_ms > now_ms + MOST_AHEAD_MS:  # One wrong time must not keep the state from being trimmed.
            time_ms = now_ms + MOST_AHEAD_MS
        # A second horizon, for a partner that is in time but slow to reach Kafka.
        forget_ms = -((max(time_ms, now_ms) + 2 * horizon_ms) // -step_ms) * step_ms
        if forget_ms > case.forget_ms:
            case.forget_ms = forget_ms
        return max(-((time_ms + horizon_ms) // -step_ms) * step_ms, now_ms)

    def latest_deadline_ms(self, now_ms: int) -> int:
        """No event that has been added by now is remembered for longer."""
        return now_ms + MOST_AHEAD_MS + 2 * self._horizon_ms + self._step_ms

    def reschedule(self, id_: bytes, case: Case, now_ms: int) -> None:
        """Undo what a clock that was ahead has done: waits that ended too soon, and deadlines that are too late."""
        fresh = Case()
        for label in case.labels:
            label.due_ms = min(label.due_ms, self._admit(fresh, label.time_ms, now_ms))
        for prediction in case.predictions:
            due_ms = self._admit(fresh, prediction.time_ms, now_ms)
            if prediction.due_ms:
                prediction.due_ms = min(prediction.due_ms, due_ms)
            elif not prediction.labelled and prediction.time_ms + self._horizon_ms > now_ms:
                prediction.due_ms = due_ms
                self.tally.pending += 1
                self._move(id_, prediction, NO_LABEL)
        case.forget_ms = min(case.forget_ms, fresh.forget_ms)

    def settle(self, id_: bytes, case: Case) -> None:
        """Bring the output into line with what has been added."""
        tally = self.tally
        for prediction in case.predictions:
            latest = None
            for label in case.labels:
                if abs(label.time_ms - prediction.time_ms) <= self._horizon_ms:
                    latest, label.due_ms = label, 0
            if latest is None:
                if prediction.class_ == UNSENT:
                    self._move(id_, prediction, NO_LABEL)
                continue
            if not prediction.labelled:
                tally.delays_ms.append(latest.time_ms - prediction.time_ms)
                tally.pending -= bool(prediction.due_ms)
                prediction.labelled, prediction.due_ms = True, 0
            elif latest.class_ != prediction.class_:
                tally.counts["corrected"] += 1
            self._move(id_, prediction, latest.class_)

    def expire(self, id_: bytes, case: Case, complete_ms: int) -> bool:
        """End the waits that are over, given that every input is complete up to this time. True if any was."""
        ended = False
        for prediction in case.predictions:
            if 0 < prediction.due_ms <= complete_ms:
                prediction.due_ms, ended = 0, True
                self.tally.pending -= 1
                self.tally.counts["expired"] += 1
                self._move(id_, prediction, self._silent_class)
        for label in case.labels:
            if 0 < label.due_ms <= complete_ms:
                label.due_ms, ended = 0, True
                self.tally.counts["orphan_labels"] += 1
        return ended

    def _move(self, id_: bytes, prediction: Prediction, class_: int) -> None:
        if class_ != prediction.class_:
            self._emit(id_, prediction)
            prediction.class_ = class_


def next_due_ms(case: Case) -> int:
    due_ms = case.forget_ms
    for events in (case.predictions, case.labels):
        for event in events:
            if 0 < event.due_ms < due_ms:
                due_ms = event.due_ms
    return due_ms
