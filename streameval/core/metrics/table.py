"""The table of metrics. Gauges, JSON, tables, the page and the docs' reference all come from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from streameval.core.batch import NEGATIVE, POSITIVE
from streameval.core.histogram.keys import LOG_LOSS, SCORE, SQUARED_ERROR
from streameval.core.metrics import calibration, classes, ranking, rates, uncertainty
from streameval.core.metrics.comparison import Contest
from streameval.core.metrics.drift import Drift
from streameval.core.metrics.rates import Confusion, ratio
from streameval.core.metrics.sweep import Sweep

Finder = Callable[[Sweep], ranking.Point]


@dataclass(frozen=True)
class Metric[Subject]:
    name: str
    help: str
    formula: str
    compute: Callable[[Subject], Any]
    lean: bool = False  # In the default scrape.


def _with_threshold(name: str, what: str, formula: str, find: Finder) -> list[Metric[Sweep]]:
    where = f"The threshold that gives {name}"
    return [
        Metric(name, what, formula, lambda s: find(s).value),
        Metric(f"{name}_threshold", where, "an edge of the grid", lambda s: find(s).threshold),
    ]


# fmt: off
OF_WINDOW: list[Metric[Sweep]] = [
    Metric("roc_auc", "Area under the ROC curve", "P(a positive outranks a negative), ties counting half",
           lambda s: s.roc_auc, lean=True),
    Metric("roc_auc_error_bound", "The most that binning can have changed the AUC",
           "Σ pos·neg per bin / (2 P N), without the bins known to hold only ties",
           uncertainty.auc_error_bound, lean=True),
    Metric("roc_auc_stderr", "Standard error of the AUC", "DeLong's; with weights, its jackknife form",
           uncertainty.auc_stderr, lean=True),
    Metric("roc_auc_by_count", "The AUC without the weights", "as roc_auc, with each event weighing 1",
           lambda s: s.by_count.roc_auc, lean=True),
    Metric("average_precision", "Area under the precision-recall steps", "Σ Δrecall · precision",
           ranking.average_precision, lean=True),
    Metric("ks", "Kolmogorov-Smirnov distance between the classes' scores", "max abs(recall − false-positive rate)",
           ranking.ks, lean=True),
    Metric("gini", "Area between the gains curve and the diagonal, over the perfect model's", "2 AUC − 1",
           lambda s: 2 * s.roc_auc - 1, lean=True),
    Metric("gains_area_ratio", "Area under the gains curve, over the perfect model's",
           "(b / 2 + (1 − b) AUC) / (1 − b / 2), with base rate b", ranking.gains_area_ratio),
    Metric("log_loss", "Mean negative log-likelihood", "mean −ln(probability given to the true class)",
           lambda s: calibration.mean_of(s, LOG_LOSS), lean=True),
    Metric("brier", "Mean squared error of the probabilities", "mean (score − label)²",
           lambda s: calibration.mean_of(s, SQUARED_ERROR), lean=True),
    Metric("normalised_entropy", "Log loss over that of always predicting the base rate",
           "log loss / entropy of the base rate", calibration.normalised_entropy, lean=True),
    Metric("expected_calibration_error", "Mean gap between predicted and observed rates",
           "Σ share · abs(mean score − positive rate), over ten equal-width buckets", calibration.expected_error),
    Metric("predicted_over_observed", "Positives that the scores predict, over those seen", "Σ score / P",
           lambda s: calibration.mean_of(s, SCORE, per=s.positive_weight), lean=True),
    Metric("mean_score", "Mean score of all events, labelled or not", "Σ score / events",
           calibration.mean_score, lean=True),
    Metric("base_rate", "Share of labelled events that are positive", "P / (P + N)",
           lambda s: ratio(s.positive_weight, s.weight), lean=True),
    Metric("majority_accuracy", "Accuracy of always guessing the larger class", "max(P, N) / (P + N)",
           lambda s: ratio(np.maximum(s.positive_weight, s.negative_weight), s.weight), lean=True),
    Metric("label_coverage", "Share of events that have a label", "labelled events / events",
           lambda s: ratio(s.positives + s.negatives, s.positives + s.negatives + s.unlabelled_events), lean=True),
    Metric("effective_positives", "Equally weighted positives that would be as informative", "(Σ w)² / Σ w²",
           lambda s: uncertainty.effective_size(s, POSITIVE), lean=True),
    Metric("effective_negatives", "Equally weighted negatives that would be as informative", "(Σ w)² / Σ w²",
           lambda s: uncertainty.effective_size(s, NEGATIVE), lean=True),
    *_with_threshold("best_f1", "Highest F1 at any threshold", "max F1", ranking.best_f1),
    *_with_threshold("lowest_cost", "Lowest cost at any threshold", "min cost", ranking.lowest_cost),
    *_with_threshold("recall_at_fpr", "Highest recall within --max-fpr",
                     "max recall where false-positive rate ≤ the limit", ranking.recall_at_fpr),
    *_with_threshold("recall_at_precision", "Highest recall that keeps --min-precision",
                     "max recall where precision ≥ the limit", ranking.recall_at_precision),
    *_with_threshold("precision_at_top", "Precision among the --top-share highest scores",
                     "ties at the boundary count in proportion", ranking.precision_at_top),
]

OF_THRESHOLD: list[Metric[Confusion]] = [
    Metric("precision", "Share of flagged events that are positive; the response rate", "TP / (TP + FP)",
           rates.precision, lean=True),
    Metric("recall", "Share of positives that are flagged; the sensitivity", "TP / P", rates.recall, lean=True),
    Metric("specificity", "Share of negatives that are not flagged", "TN / N", rates.specificity, lean=True),
    Metric("false_positive_rate", "Share of negatives that are flagged", "FP / N", rates.false_positive_rate),
    Metric("accuracy", "Share of events classed rightly; compare majority_accuracy", "(TP + TN) / (P + N)",
           rates.accuracy, lean=True),
    Metric("balanced_accuracy", "Mean of recall and specificity", "(TP / P + TN / N) / 2",
           rates.balanced_accuracy, lean=True),
    Metric("f1", "Harmonic mean of precision and recall", "2 TP / (2 TP + FP + FN)", rates.f1, lean=True),
    Metric("mcc", "Matthews correlation coefficient", "(TP·TN − FP·FN) / √(product of the four margins)",
           rates.mcc, lean=True),
    Metric("lift", "How many times better than chance a flag is", "precision / base rate", rates.lift, lean=True),
    Metric("flagged_share", "Share of labelled events that are flagged; the range reduction", "(TP + FP) / (P + N)",
           rates.flagged_share, lean=True),
    Metric("cost", "Cost of the errors", "FP · --fp-cost + FN · --fn-cost", rates.cost, lean=True),
    Metric("unresolved_events", "Events taken as flagged that may lie just below the threshold; 0 means exact",
           "events in an off-grid threshold's bin that were counted without it", lambda c: c.unresolved, lean=True),
]

# These take a sweep and a threshold, since a confusion matrix does not say how its weight is spread over events.
OF_THRESHOLD_NOISE: list[Metric[tuple[Sweep, float]]] = [
    Metric("recall_stderr", "Standard error of the recall",
           "√(recall (1 − recall) / (P − 1)); with weights, the jackknife's",
           lambda at: uncertainty.recall_stderr(*at), lean=True),
    Metric("precision_by_count", "The precision without the weights", "as precision, with each event weighing 1",
           lambda at: rates.precision(at[0].by_count.at(at[1])), lean=True),
    Metric("recall_by_count", "The recall without the weights", "as recall, with each event weighing 1",
           lambda at: rates.recall(at[0].by_count.at(at[1])), lean=True),
]

OF_CONTEST: list[Metric[Contest]] = [
    Metric("roc_auc_difference", "AUC less the --champion's", "challenger − champion",
           lambda c: c.difference, lean=True),
    Metric("roc_auc_difference_low", "Lower end of its 95% interval",
           "difference − 1.96 standard errors − what binning can do", lambda c: c.difference - c.margin, lean=True),
    Metric("roc_auc_difference_high", "Upper end of its 95% interval",
           "difference + 1.96 standard errors + what binning can do", lambda c: c.difference + c.margin, lean=True),
    Metric("roc_auc_difference_stderr", "Standard error of the difference",
           "DeLong's for paired scores, or else √(se₁² + se₂²)", lambda c: c.stderr),
    Metric("roc_auc_paired", "1 if the interval allows for events that both models scored, 0 if it takes none to be",
           "1 or 0", lambda c: int(c.paired), lean=True),
]

OF_CHANGE: list[Metric[Contest]] = [
    Metric("roc_auc_change", "AUC less that of the span that --compare names", "later − earlier",
           lambda c: c.difference, lean=True),
    Metric("roc_auc_change_low", "Lower end of its 95% interval",
           "change − 1.96 √(se₁² + se₂²) − both error bounds", lambda c: c.difference - c.margin, lean=True),
    Metric("roc_auc_change_high", "Upper end of its 95% interval",
           "change + 1.96 √(se₁² + se₂²) + both error bounds", lambda c: c.difference + c.margin, lean=True),
]

LABELS_PENDING: Metric[bool] = Metric(
    "labels_pending", "1 if the period's labels are still coming, so that its metrics may be biased", "1 or 0",
    int, lean=True)

OF_DRIFT: list[Metric[Drift]] = [
    Metric("score_psi", "Population stability index of the scores against the --reference",
           "Σ (now − then) ln(now / then), over the reference's deciles", lambda d: d.psi, lean=True),
    Metric("score_ks", "Kolmogorov-Smirnov distance of the scores from the --reference",
           "largest gap between the two cumulative distributions", lambda d: d.ks, lean=True),
    Metric("drift_events", "Events behind the drift and the estimates", "events in the window that ends now",
           lambda d: d.events, lean=True),
    Metric("estimated_roc_auc", "AUC to expect if the reference's calibration still holds; uses no labels",
           "AUC with each event split between the classes", lambda d: d.estimate.roc_auc, lean=True),
]

OF_ESTIMATE: list[Metric[Confusion]] = [
    Metric("estimated_precision", "Precision to expect if the reference's calibration still holds; uses no labels",
           "expected TP / flagged", rates.precision, lean=True),
    Metric("estimated_recall", "Recall to expect if the reference's calibration still holds; uses no labels",
           "expected TP / expected P", rates.recall, lean=True),
]

OF_CLASSES: list[Metric[classes.Summary]] = [
    Metric("macro_roc_auc", "Mean AUC of each class against the rest", "over the classes that have an AUC",
           lambda s: classes.average(s, "roc_auc"), lean=True),
    Metric("weighted_roc_auc", "The same, with each class weighing as much as its positives", "Σ P · AUC / Σ P",
           lambda s: classes.average(s, "roc_auc", weighted=True), lean=True),
    Metric("macro_average_precision", "Mean average precision of the classes", "over the classes that have an AUC",
           lambda s: classes.average(s, "average_precision"), lean=True),
    Metric("top1_accuracy", "Share of events whose true class has the highest score",
           "of equal scores, the first in --classes wins", classes.top1_accuracy, lean=True),
    Metric("macro_f1", "Mean F1 of the classes, when each event is given its highest-scored one",
           "over the classes that are some event's true or highest-scored one", classes.macro_f1, lean=True),
    Metric("multiclass_log_loss", "Mean negative log-likelihood over all classes",
           "mean −ln(score of the true class)", classes.log_loss, lean=True),
]
# fmt: on

TABLES: tuple[list[Metric[Any]], ...] = (OF_WINDOW, OF_CONTEST, OF_DRIFT, OF_THRESHOLD, OF_THRESHOLD_NOISE, OF_ESTIMATE)
METRICS = {metric.name: metric for table in (*TABLES, OF_CLASSES, OF_CHANGE, [LABELS_PENDING]) for metric in table}
