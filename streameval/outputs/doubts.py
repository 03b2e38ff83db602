"""Signs in a model's histogram that the mapping misreads its events, each with the option that would mend it."""

import logging
from collections import defaultdict
from collections.abc import Iterator

from streameval.config.settings import FieldMapping
from streameval.core.histogram import grid, targets
from streameval.core.histogram.sparse import SparseHistogram
from streameval.core.metrics import uncertainty
from streameval.core.metrics.rates import Goals
from streameval.core.metrics.sweep import Sweep
from streameval.core.windows.panes import Histograms
from streameval.core.windows.series import Series
from streameval.outputs.hints import model_names

log = logging.getLogger(__name__)

_FEWEST_SCORES = 8  # Distinct ones, for their range to say anything.
_FEWEST_LABELS = 10  # Fewer may well be tied, or all ranked the wrong way, by chance.


def warn(histograms: Histograms, mapping: FieldMapping) -> None:
    for doubt in about(histograms, mapping):
        log.warning("%s", doubt)


def about(histograms: Histograms, mapping: FieldMapping) -> Iterator[str]:
    """Each doubt once, with the models that raise it if others do not."""
    totals = [series for series in histograms if not series.segment]
    raised_by: dict[str, list[Series]] = defaultdict(list)
    for series in totals:
        cells = histograms[series]
        for doubt in _misordered(cells, mapping) if mapping.targets else _doubts(Sweep(cells, Goals()), mapping):
            raised_by[doubt].append(series)
    for doubt, models in raised_by.items():
        yield doubt if len(models) == len(totals) else f"{model_names(models)}: {doubt}"


def of_series(series: Series, sweep: Sweep, mapping: FieldMapping) -> list[str]:
    """The mapping is judged by a model's total. Of one segment or target, it only says what is odd."""
    if not series.segment and not mapping.targets:
        return list(_doubts(sweep, mapping))
    return [*_tied(sweep), *(["The ranking is inverted here: its AUC is under 0.5."] if _is_inverted(sweep) else [])]


def lead(sweep: Sweep) -> int:
    """1 if positives score higher than negatives beyond chance, -1 if they score lower, and otherwise 0."""
    margin = uncertainty.margin(uncertainty.auc_stderr(sweep), uncertainty.auc_error_bound(sweep))
    return int(sweep.roc_auc - margin > 0.5) - int(sweep.roc_auc + margin < 0.5)


def looks_like_confidence(lowest: float, highest: float, distinct: int) -> bool:
    """A classifier of two classes is at least half sure of the one that it predicts."""
    return distinct >= _FEWEST_SCORES and lowest >= 0.5 and 0.75 < highest <= 1


def _doubts(sweep: Sweep, mapping: FieldMapping) -> Iterator[str]:
    events = sweep.positives + sweep.negatives + sweep.unlabelled_events
    lowest, highest = grid.EDGES.take(sweep.bin_range).tolist()
    is_low = mapping.positive_when == "low"  # The scores are then negated, and their range says nothing.
    if not is_low and mapping.score_of == "positive" and looks_like_confidence(lowest, highest, len(sweep.bins)):
        yield (
            "No score is under 0.5. If the score is the confidence in the predicted class, these results are wrong: "
            "add --score-of predicted --predicted FIELD."
        )
    elif sweep.roc_auc < 0.5:
        yield _inverted(sweep, mapping)
    elif mapping.score_of == "negative" and highest < 0:
        yield (
            "Every score is over 1, so it is no probability, yet --score-of negative puts results and --threshold in "
            "terms of 1 - score. To keep your own units, give --positive-when low instead."
        )
    yield from (f"{sign} Check --score, and that the model is not giving a default." for sign in _tied(sweep))
    if sweep.positives and sweep.unlabelled_events and not sweep.negatives:
        yield (
            "Every label is positive or missing, so there is no AUC, and precision reads 1. If labels are still to "
            "come, wait for them. Only if all are final and the producer leaves out a false, as Protobuf's JSON does, "
            "add --negative null. Where labels are matched by --id and only positives have one, add "
            "--no-label negative."
        )
    if not is_low and 0 < (outside := _outside_0_to_1(sweep)) < events / 4:
        end = f"{lowest if lowest < 0 else highest:g}"
        yield (
            f"There is no log loss, Brier score or calibration, since {outside:,} of {events:,} scores "
            f"{'is' if outside == 1 else 'are'} outside 0 to 1, such as {end}. If that marks a failed prediction, it "
            "distorts the AUC too: leave such events out with --where, or write them with no score."
        )


def _misordered(cells: SparseHistogram, mapping: FieldMapping) -> Iterator[str]:
    """Classes compete for probability, so one that is given another's score has an AUC under a half."""
    parts = zip(mapping.targets, targets.split(cells, len(mapping.targets)), strict=True)
    if names := [name for name, part in parts if _is_inverted(Sweep(part, Goals()))]:
        yield (
            f"The AUC is under 0.5 for {', '.join(names)}. If the scores are an array, or the labels are indexes, "
            "give --classes in the model's own order, such as scikit-learn's classes_."
        )


def _is_inverted(sweep: Sweep) -> bool:
    return min(sweep.positives, sweep.negatives) >= _FEWEST_LABELS and lead(sweep) < 0


def _tied(sweep: Sweep) -> Iterator[str]:
    if sweep.pairs > 0 and len(sweep.bins) == 1 and sweep.positives + sweep.negatives >= _FEWEST_LABELS:
        yield "Every labelled event has the same score, or very nearly, so no threshold can tell the classes apart."


def _inverted(sweep: Sweep, mapping: FieldMapping) -> str:
    finding = "Positives score lower than negatives." if lead(sweep) else "The AUC is under 0.5, perhaps by chance."
    if mapping.positive_when == "low":
        return "The AUC is under 0.5; check --positive and --positive-when."
    if sweep.holds_probabilities:
        return (
            f"{finding} If the score is the negative class's probability, add --score-of negative or name the other "
            "one, such as probability[1]; or check --positive."
        )
    return f"{finding} If low scores are positive, as credit scores are, add --positive-when low; or check --positive."


def _outside_0_to_1(sweep: Sweep) -> int:
    parts = ((sweep.labelled.keys >> 1, sweep.labelled.counts), (sweep.unlabelled_bins, sweep.unlabelled.counts))
    return sum(int(counts[(bins < grid.ZERO_BIN) | (bins > grid.ONE_BIN)].sum()) for bins, counts in parts)
