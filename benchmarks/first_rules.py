"""The quality rules of release 0.1.0 that page, restated in numpy: AucLow, AucDropped and RecallDropped.

They see only totals, and each version is a series of its own.
"""

from collections import defaultdict

import numpy as np

from streameval.core.findings.readings import AUC, RECALL

_FOR = _KEEP_FIRING_FOR = 5  # Minutes.
_SUBQUERY_STEP, _OFFSET, _LEAST_EVENTS = 15, 30, 30


class FirstRules:
    def __init__(self):
        self._samples = defaultdict(list)  # By window and series. No version lives as long as the subquery's week.
        self._usual = {}
        self._true_since = {}
        self._fired, self._was_firing = -np.inf, False
        self.pages = []  # The minutes at which a rule began to fire while none was firing.

    def evaluate(self, windows, minute):
        """Every minute while it `is_pending`."""
        true = [alert for window in windows for alert in self._true(window, minute)]
        self._true_since = {alert: self._true_since.get(alert, minute) for alert in true}
        if any(minute - since >= _FOR for since in self._true_since.values()):
            if not self._was_firing and not self.is_firing(minute):
                self.pages.append(minute)
            self._fired = minute
        self._was_firing = self._fired == minute

    def is_pending(self, minute):
        return any(minute - since <= _FOR for since in self._true_since.values()) and not self.is_firing(minute)

    def is_firing(self, minute):
        return minute - self._fired <= _KEEP_FIRING_FOR

    def _true(self, window, minute):
        for row in (~window.roster.is_segment & (window.rarer >= _LEAST_EVENTS)).nonzero()[0]:
            key, (auc, recall) = (window.window, window.roster.series[row]), window.values[row, [AUC, RECALL]]
            auc_variance, recall_variance = window.auc_stderr[row] ** 2, 0.25 / window.sizes[row, RECALL]
            if not self._samples[key] or minute // _SUBQUERY_STEP > self._samples[key][-1][0] // _SUBQUERY_STEP:
                self._samples[key].append((minute, auc, auc_variance, recall, recall_variance))
                if old := [sample for at, *sample in self._samples[key] if at <= minute - _OFFSET]:
                    self._usual[key] = np.median(old, axis=0)
            usual_auc, usual_auc_variance, usual_recall, usual_recall_variance = self._usual.get(key, [np.nan] * 4)
            if auc + 3 * auc_variance**0.5 < 0.6:
                yield "AucLow", key
            if usual_auc - auc > max(0.03, 3 * (auc_variance + usual_auc_variance) ** 0.5):
                yield "AucDropped", key
            angle = np.arcsin(usual_recall**0.5) - np.arcsin(recall**0.5)
            if usual_recall - recall > 0.05 and angle > 3 * (recall_variance + usual_recall_variance) ** 0.5:
                yield "RecallDropped", key
