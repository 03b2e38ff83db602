"""Measures of a confusion matrix. Each works on one matrix, or on arrays of them at once."""

from typing import Any

from streameval.core.metrics.sweep import Confusion, ratio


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
