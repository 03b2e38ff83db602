"""Estimating a scikit-learn classifier before deployment, on scikit-learn's own splitters."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from statistics import fmean
from typing import Any

import numpy as np

from streameval.api.histogram import Histogram
from streameval.errors import needs_extra


class Holdouts(list[Histogram]):
    """One histogram per random split. Their test sets overlap, so they are averaged, not added."""

    def metrics(self, *arguments: Any, **options: Any) -> dict[str, Any]:
        """The mean of each of `Histogram.metrics`; None if it is undefined in any split."""
        return _mean([histogram.metrics(*arguments, **options) for histogram in self])


def holdout(estimator: Any, x: Any, y: Any, *, test_share: float = 1 / 3, **options: Any) -> Histogram:
    """Train on two thirds and test on the rest. For the options, see `k_fold`."""
    return subsampling(estimator, x, y, repeats=1, test_share=test_share, **options)[0]


def subsampling(
    estimator: Any, x: Any, y: Any, *, repeats: int = 10, test_share: float = 1 / 3, seed: int = 0, **options: Any
) -> Holdouts:
    """Repeated random holdouts. For the options, see `k_fold`."""
    default = _sklearn().model_selection.StratifiedShuffleSplit(repeats, test_size=test_share, random_state=seed)
    return Holdouts(_tested(estimator, x, y, **{"splitter": default, **options}))


def k_fold(estimator: Any, x: Any, y: Any, *, folds: int = 10, seed: int = 0, **options: Any) -> Histogram:
    """Test every sample once, and add the folds' histograms.

    Options: `splitter`, any of scikit-learn's, in place of the stratified one, and its `groups`; `weights` for
    evaluation; `thresholds` and `positive` as for `Histogram`. The estimator is cloned, never fitted itself.
    """
    default = _sklearn().model_selection.StratifiedKFold(folds, shuffle=True, random_state=seed)
    return sum(_tested(estimator, x, y, **{"splitter": default, **options}), Histogram(()))


def _tested(
    estimator: Any,
    x: Any,
    y: Any,
    *,
    splitter: Any,
    groups: Any = None,
    weights: Any = None,
    thresholds: Iterable[float] | None = None,
    positive: object = None,
) -> Iterator[Histogram]:
    sklearn = _sklearn()
    sklearn.utils.check_consistent_length(x, y, weights)
    rows_of, labels = sklearn.utils._safe_indexing, np.asarray(y)
    probabilities = hasattr(estimator, "predict_proba")
    chosen = tuple([0.5 if probabilities else 0.0] if thresholds is None else thresholds)
    classes = np.unique(labels)
    positives = []
    with suppress(ValueError):  # An unknown label.
        positives = [_is_positive(label, positive) for label in classes[:3]]
    if sorted(positives) != [0, 1]:
        raise ValueError(
            f"y needs two classes, and positive= must name one unless they are 0 and 1; it has {classes[:5].tolist()}"
        )
    negative = None if positive is None else classes.tolist()[positives.index(False)]
    for train, test in splitter.split(x, labels, groups):
        model = sklearn.clone(estimator).fit(rows_of(x, train), labels[train])
        if len(model.classes_) < 2:
            raise ValueError("a training set has only one class; use fewer folds, or a stratified splitter")
        if probabilities:
            scores = model.predict_proba(rows_of(x, test))[:, positives.index(True)]
        else:
            scores = model.decision_function(rows_of(x, test)) * (1 if positives[1] else -1)
        tested_weights = None if weights is None else np.asarray(weights)[test]
        yield Histogram(chosen, positive=positive, negative=negative).update(scores, labels[test], tested_weights)


def _is_positive(label: object, positive: object) -> bool:
    with warnings.catch_warnings(action="ignore"):  # That any other label is negative.
        return bool(Histogram(positive=positive).update(0.0, [label]).metrics()["positives"])


def _sklearn() -> Any:
    with needs_extra("sklearn", "evaluating an estimator"):
        import sklearn.model_selection
        import sklearn.utils

    return sklearn


def _mean(results: list[dict[str, Any]]) -> dict[str, Any]:
    means: dict[str, Any] = {}
    for name in results[0]:
        found = [result[name] for result in results]
        if name == "thresholds":
            means[name] = [_mean(list(at_one)) for at_one in zip(*found, strict=True)]
        else:
            means[name] = found[0] if len(set(found)) == 1 else None if None in found else fmean(found)
    return means
