"""A model with several classes: a series for each target, judged as any binary one is, and a summary of them all."""

from collections.abc import Iterable, Mapping, Sequence
from math import nan
from typing import NamedTuple

import numpy as np

from streameval.core.arrays import Floats
from streameval.core.histogram import targets as cells
from streameval.core.histogram.keys import LOG_LOSS
from streameval.core.metrics import calibration
from streameval.core.metrics.rates import ratio
from streameval.core.metrics.sweep import Sweep
from streameval.core.windows.panes import Histograms, View
from streameval.core.windows.series import Model, Series

TARGET = "target"  # In results, a target's series has this as the last field of its model.


def of_target(series: Series, target: str) -> Series:
    return series._replace(model=(*series.model, (TARGET, target)))


def parted(model: Model) -> tuple[Model, str | None]:
    """The whole model, and the target if this is one."""
    return (model[:-1], model[-1][1]) if model and model[-1][0] == TARGET else (model, None)


def target_series(series: Iterable[Series], targets: Sequence[str]) -> list[Series]:
    """What `by_target` makes of these series."""
    wholes = {each._replace(model=parted(each.model)[0]) for each in series} if targets else ()
    return [of_target(whole, target) for whole in wholes for target in targets] or list(series)


def by_target(view: View, targets: Sequence[str]) -> View:
    """With a binary histogram for each target in place of each whole one. Doing it again changes nothing."""

    def split(histograms: Histograms) -> Histograms:
        if any(parted(series.model)[1] for series in histograms):
            return histograms
        return {
            of_target(series, target): part
            for series, histogram in histograms.items()
            for target, part in zip(targets, cells.split(histogram, len(targets)), strict=True)
        }

    if not targets:
        return view
    recent, earlier = view.recent and split(view.recent), view.earlier and by_target(view.earlier, targets)
    mistakes = {
        of_target(series, target): listed.of_target(number)
        for series, listed in view.mistakes.items()
        for number, target in enumerate(targets)
        if not parted(series.model)[1]
    }
    return view._replace(
        histograms=split(view.histograms), recent=recent, earlier=earlier, mistakes=mistakes or view.mistakes
    )


class Summary(NamedTuple):
    whole: Sweep  # Of the model's own histogram, in which every labelled event is a positive.
    matrix: Floats | None
    targets: Sequence[Mapping[str, float | None]]  # The metrics of each.


def average(summary: Summary, metric: str, weighted: bool = False) -> float:
    """Over the targets that have both positives and negatives."""
    judged = [values for values in summary.targets if values.get("roc_auc") is not None]
    weights = np.array([values.get("base_rate") if weighted else 1 for values in judged], float)
    return float(ratio(float(weights @ np.array([values.get(metric) for values in judged], float)), weights.sum()))


def top1_accuracy(summary: Summary) -> float:
    return nan if summary.matrix is None else float(ratio(summary.matrix.trace(), summary.matrix.sum()))


def macro_f1(summary: Summary) -> float:
    """Over the classes that are some event's true or highest-scored one, as in scikit-learn."""
    if (matrix := summary.matrix) is None or not matrix.any():
        return nan
    return float(np.nanmean(ratio(2 * matrix.diagonal(), matrix.sum(axis=0) + matrix.sum(axis=1))))


def log_loss(summary: Summary) -> float:
    return nan if summary.matrix is None else calibration.mean_of(summary.whole, LOG_LOSS)
