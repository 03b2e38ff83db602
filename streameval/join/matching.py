"""The rules of the join, for a batch of ids at a time: no I/O and no clock.

A prediction has the class of the latest label whose time is within the horizon of its own, unless that label is
withdrawn. That is a function of the set of events, so neither their order nor their repetition can change it.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from streameval.core.batch import NO_LABEL, Truth
from streameval.join.formats import UNSENT, IdState, Label, Prediction, Scores
from streameval.units import HOUR, MINUTE

MOST_PER_ID = 100
# Kafka takes a record that is stamped an hour ahead, and an event may be an hour ahead of its record.
MOST_AHEAD_MS = 2 * HOUR

States = dict[bytes, IdState]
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

    def add_predictions(self, states: States, predictions: list[tuple[bytes, Prediction]], now_ms: int) -> None:
        added = 0
        deadlines = self._deadlines([prediction.time_ms for _, prediction in predictions], now_ms)
        for (id_, prediction), (due_ms, forget_ms) in zip(predictions, deadlines, strict=True):
            state = states[id_]
            if not state.predictions:
                for label in state.labels:
                    if abs(label.time_ms - prediction.time_ms) > self._horizon_ms and label.class_ != NO_LABEL:
                        self.totals.counts["late_labels"] += 1
            elif not self._admits(state.predictions, prediction):
                continue
            prediction.due_ms = due_ms
            if forget_ms > state.forget_ms:
                state.forget_ms = forget_ms
            state.predictions.append(prediction)
            added += 1
        self.totals.pending += added

    def _admits(self, earlier: list[Prediction], prediction: Prediction) -> bool:
        for other in earlier:
            if other.model == prediction.model and not self._adds_scores(prediction, other):
                return False
        if len(earlier) == MOST_PER_ID:
            self.totals.rejected["too_many_predictions"] += 1
        return len(earlier) != MOST_PER_ID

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

    def add_labels(self, states: States, labels: list[tuple[bytes, Label]], now_ms: int) -> None:
        deadlines = self._deadlines([label.time_ms for _, label in labels], now_ms)
        for (id_, label), (due_ms, forget_ms) in zip(labels, deadlines, strict=True):
            state = states[id_]
            if forget_ms > state.forget_ms:
                state.forget_ms = forget_ms
            if label.class_ != NO_LABEL:  # A withdrawal is never an orphan, or late.
                label.due_ms = due_ms
                for prediction in state.predictions:
                    if abs(label.time_ms - prediction.time_ms) <= self._horizon_ms:
                        break
                else:
                    if state.predictions:
                        self.totals.counts["late_labels"] += 1
            state.labels.append(label)
            if len(state.labels) > 1:
                state.labels.sort(key=_ORDER)
                if len(state.labels) > MOST_PER_ID and state.labels.pop(0).due_ms:
                    self.totals.counts["orphan_labels"] += 1

    def _deadlines(self, times_ms: list[int], now_ms: int) -> Iterator[tuple[int, int]]:
        """For each event, when its wait ends and until when its id is kept.

        No wait ends before now, since the event that it waits for may be in Kafka and not read yet.
        """
        step_ms, horizon_ms = self._step_ms, self._horizon_ms
        # One wrong time must not keep the state from being trimmed.
        capped_ms = np.minimum(np.array(times_ms, np.int64), now_ms + MOST_AHEAD_MS)
        due_ms = np.maximum(-((capped_ms + horizon_ms) // -step_ms) * step_ms, now_ms)
        # A second horizon, for a label or prediction that is in time but slow to reach Kafka.
        forget_ms = -((np.maximum(capped_ms, now_ms) + 2 * horizon_ms) // -step_ms) * step_ms
        return zip(due_ms.tolist(), forget_ms.tolist(), strict=True)

    def latest_deadline_ms(self, now_ms: int) -> int:
        """No event that has been added by now is remembered for longer."""
        return now_ms + MOST_AHEAD_MS + 2 * self._horizon_ms + self._step_ms

    def reschedule(self, states: States, now_ms: int) -> None:
        """Undo what a clock that was ahead has done: waits that ended too soon, and deadlines that are too late."""
        events: list[tuple[bytes, Label | Prediction]] = []
        events += [(id_, label) for id_, state in states.items() for label in state.labels]
        events += [(id_, prediction) for id_, state in states.items() for prediction in state.predictions]
        deadlines, kept_ms = self._deadlines([event.time_ms for _, event in events], now_ms), dict.fromkeys(states, 0)
        for (id_, event), (due_ms, forget_ms) in zip(events, deadlines, strict=True):
            kept_ms[id_] = max(kept_ms[id_], forget_ms)
            if event.due_ms:
                event.due_ms = min(event.due_ms, due_ms)
            elif isinstance(event, Prediction) and not event.labelled and event.time_ms + self._horizon_ms > now_ms:
                self._wait_again(id_, event, due_ms)
        for id_, state in states.items():
            state.forget_ms = min(state.forget_ms, kept_ms[id_])

    def settle(self, states: States, now_ms: int) -> None:
        """Bring the output into line with what has been added."""
        totals, withdrawn = self.totals, []
        for id_, state in states.items():
            for prediction in state.predictions:
                latest = self._latest_label(state.labels, prediction.time_ms) if state.labels else None
                if latest is None:
                    if prediction.labelled:
                        withdrawn.append((id_, prediction))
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
        deadlines = self._deadlines([prediction.time_ms for _, prediction in withdrawn], now_ms)
        for (id_, prediction), (due_ms, forget_ms) in zip(withdrawn, deadlines, strict=True):
            totals.counts["withdrawn"] += 1
            states[id_].forget_ms = max(states[id_].forget_ms, forget_ms)
            self._wait_again(id_, prediction, due_ms)

    def _wait_again(self, id_: bytes, prediction: Prediction, due_ms: int) -> None:
        """As if it had never had a label."""
        prediction.labelled, prediction.due_ms = False, due_ms
        self.totals.pending += 1
        self._move(id_, prediction, NO_LABEL)

    def _latest_label(self, labels: list[Label], time_ms: int) -> Label | None:
        """None if there is none, or it is withdrawn. Those in time have found their prediction, so their waits end."""
        given: list[Label] = []
        deletes: list[Label] = []
        for label in labels:
            if abs(label.time_ms - time_ms) <= self._horizon_ms:
                label.due_ms = 0
                (deletes if label.deletes else given).append(label)
        while deletes and given and any(_takes_back(delete, given[-1]) for delete in deletes):
            given.pop()
        return given[-1] if given and given[-1].class_ != NO_LABEL else None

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
    for prediction in state.predictions:
        if 0 < prediction.due_ms < due_ms:
            due_ms = prediction.due_ms
    for label in state.labels:
        if 0 < label.due_ms < due_ms:
            due_ms = label.due_ms
    return due_ms
