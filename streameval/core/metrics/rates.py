"""A confusion matrix and its measures. Each works on one matrix, or on arrays of them at once."""

from dataclasses import dataclass
from math import nan
from typing import Any, NamedTuple

import numpy as np

from streameval.core.arrays import plain


def ratio(top: Any, bottom: Any) -> Any:
    """Of two numbers or arrays; undefined where `bottom` is not positive."""
    if isinstance(bottom, np.ndarray):
        return top / np.where(bottom > 0, bottom, nan)
    return top / bottom if bottom > 0 else top * nan


def only_if(defined: Any, values: Any) -> Any:
    return plain(np.where(defined, values, nan))


@dataclass(frozen=True)
class Goals:
    """What errors cost, and which operating points to look for."""

    fp_cost: float = 1.0
    fn_cost: float = 1.0
    max_fpr: float = 0.01
    min_precision: float = 0.9
    top_share: float = 0.1
    positive_when_low: bool = False  # The histograms then hold the scores negated.


class Confusion(NamedTuple):
    """A confusion matrix at one threshold, or arrays of them at many."""

    tp: Any
    fp: Any
    tn: Any
    fn: Any
    goals: Goals = Goals()
    unresolved: Any = 0

    @property
    def total(self) -> Any:
        return self.tp + self.fp + self.tn + self.fn


def precision(c: Confusion) -> Any:
    return ratio(c.tp, c.tp + c.fp)


def recall(c: Confusion) -> Any:
    return ratio(c.tp, c.tp + c.fn)


def specificity(c: Confusion) -> Any:
    return ratio(c.tn, c.tn + c.fp)


def false_positive_rate(c: Confusion) -> Any:
    return ratio(c.fp, c.tn + c.fp)


def accuracy(c: Confusion) -> Any:
    return ratio(c.tp + c.tn, c.total)


def balanced_accuracy(c: Confusion) -> Any:
    return (recall(c) + specificity(c)) / 2


def f1(c: Confusion) -> Any:
    return ratio(2 * c.tp, 2 * c.tp + c.fp + c.fn)


def mcc(c: Confusion) -> Any:
    margins = 1.0 * (c.tp + c.fp) * (c.tp + c.fn) * (c.tn + c.fp) * (c.tn + c.fn)
    return ratio(1.0 * c.tp * c.tn - 1.0 * c.fp * c.fn, abs(margins) ** 0.5)


def flagged_share(c: Confusion) -> Any:
    return ratio(c.tp + c.fp, c.total)


def lift(c: Confusion) -> Any:
    return ratio(precision(c) * c.total, c.tp + c.fn)


def cost(c: Confusion) -> Any:
    return c.fp * c.goals.fp_cost + c.fn * c.goals.fn_cost
