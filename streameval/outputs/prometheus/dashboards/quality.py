"""The dashboard of model quality. It forgets `job` too, so that backfilled and live samples form one line."""

from collections.abc import Iterable

from streameval.outputs.prometheus.dashboards.panels import (
    ALL,
    choices,
    chosen,
    curve,
    dashboard,
    lines,
    table,
    variable,
)
from streameval.outputs.prometheus.promql import REPLICA, gauge


def of_any_window(name: str, *matchers: str, forget: Iterable[str] = ()) -> str:
    # $filter comes last: when it is empty, it leaves a trailing comma, which PromQL allows.
    picked = (chosen("job"), chosen("monitor"), chosen("model"), *matchers, "$filter")
    return gauge(name, *picked, forget=("job", "window", *forget))


def result(name: str, *matchers: str, forget: Iterable[str] = ()) -> str:
    return of_any_window(name, 'window="$window"', *matchers, forget=forget)


def at_threshold(name: str, *matchers: str, forget: Iterable[str] = ()) -> str:
    return result(name, chosen("threshold"), *matchers, forget=forget)


def confusion_column(of_positives: str, of_negatives: str) -> str:
    """Two cells of the matrix, labelled by their true class."""
    cells = {"positive": of_positives, "negative": of_negatives}
    found = {name: at_threshold("confusion", f'cell="{cell}"', forget=["cell"]) for name, cell in cells.items()}
    return " or ".join(f'label_replace({query}, "class", "{name}", "", "")' for name, query in found.items())


def margin(name: str) -> str:
    return f"(1.96 * {result(f'{name}_stderr')} + {result(f'{name}_error_bound')})"


AUC, MARGIN = result("roc_auc"), margin("roc_auc")
WORST = f"bottomk(10, {result('segment_roc_auc')})"
USUAL = result("segment_roc_auc_usual")
FALLEN = f"bottomk(10, {result('segment_roc_auc')} - {USUAL})"
OF_A_CLASS = 'target!=""'
MATRIX = result("confusion_matrix")
# PromQL cannot compare two labels, so this gives each true class itself as the predicted one.
DIAGONAL = f'label_replace({result("confusion_matrix", forget=["predicted"])}, "predicted", "$1", "class", "(.*)")'

# fmt: off
VARIABLES = [
    choices("job", "Job", "streameval_events", description="Pick one if two monitors report the same model"),
    choices("monitor", "Monitor", "streameval_events", description="In a fleet"),
    choices("model", "Model", "streameval_events"),
    variable("window", "Window", "label_values(streameval_events, window)", current={"text": "5m", "value": "5m"}),
    choices("threshold", "Threshold", "streameval_confusion"),
    {"type": "textbox", "name": "filter", "label": "Other labels", "query": "",
     "description": 'Matchers for other --by fields, such as version="7"'},
    # The --by labels. `window` stays in, so that the list is never empty.
    variable("by", "Group labels", "label_names(streameval_events)", **ALL, hide=2,
             regex=f"/^(?!(?:__name__|class|job|{'|'.join(REPLICA)})$).+/"),
]

SECTIONS = {
    "Findings, at the end of the time range": [
        table("Findings", "Each fault that holds, in whichever window it shows. These raise the alerts.", columns={
            "Baseline": of_any_window("finding_baseline"),
            "Now": of_any_window("finding_value"),
            "Since": f"1000 * {of_any_window('finding_since_timestamp_seconds')}",
        }, times=["Since"]),
        table("Segments against their usual AUC", "The ten that are furthest below it. Needs --segment.", columns={
            "Change": FALLEN,
            "Usual": f"{USUAL} and {FALLEN}",
            "± (95%)": f"{margin('segment_roc_auc')} and {FALLEN}",
        }, sort="Change"),
    ],
    "Ranking": [
        lines("AUC", "With its 95% interval and its usual level. In a gap, the window lacked a class.", AUC, width=12,
              beside={"low": f"clamp_min({AUC} - {MARGIN}, 0)", "high": f"clamp_max({AUC} + {MARGIN}, 1)",
                      "usual": result("roc_auc_usual")}),
        lines("Challenger less champion", "The difference in AUC with its 95% interval. Needs --champion.",
              result("roc_auc_difference"), width=12,
              beside={end: result(f"roc_auc_difference_{end}") for end in ("low", "high")}),
        table("Worst segments", "The ten lowest AUCs. Needs --segment.", sort="AUC", columns={
            "AUC": WORST,
            "± (95%)": f"{margin('segment_roc_auc')} and {WORST}",
            "Positives": result("segment_events", 'class="positive"', forget=["class"]) + f" and {WORST}",
        }),
        lines("Events in the window", "By true class.", result("events"), unit="short", width=12, min=0),
    ],
    "At the threshold": [
        table("Confusion matrix", "Weighted events, by true class. A score at the threshold is flagged.", width=8,
              sort="threshold",
              columns={"Flagged": confusion_column("tp", "fp"), "Not flagged": confusion_column("fn", "tn")}),
        lines("Precision", "Share of flagged events that are positive.", at_threshold("precision"), unit="percentunit"),
        lines("Recall", "Share of positives that are flagged.", at_threshold("recall"), unit="percentunit"),
    ],
    "Curves, at the end of the time range": [
        curve("ROC", "Recall over false-positive rate.", [result("roc_curve")],
              along="fpr", axes=("False-positive rate", "Recall"), max=1),
        curve("Precision and recall", "Precision over recall.", [result("pr_curve")],
              along="recall", axes=("Recall", "Precision"), max=1),
        curve("Gains", "Recall over the share of events flagged.", [result("gains_curve")],
              along="flagged_share", axes=("Share flagged", "Recall"), max=1),
        curve("Calibration", "Share of positives over mean score, for each tenth of the events. Ideally they agree.",
              [result("calibration_predicted"), result("calibration_observed")],
              along="decile", axes=("Predicted", "Observed")),
    ],
    "Probabilities": [
        lines("Average precision", "A model that guesses gets the base rate.", result("average_precision"),
              beside={"base rate": result("base_rate")}),
        lines("Predicted over observed", "Positives that the scores predict, over those seen. Ideally 1.",
              result("predicted_over_observed")),
        lines("Normalised entropy", "Log loss over that of always predicting the base rate. Lower is better.",
              result("normalised_entropy")),
    ],
    "Classes": [
        lines("Macro AUC", "The mean over classes, each against the rest. Needs --classes.", result("macro_roc_auc"),
              beside={"weighted": result("weighted_roc_auc")}),
        lines("Top-1 accuracy", "Share of events whose true class has the highest score.", result("top1_accuracy"),
              beside={"macro F1": result("macro_f1")}),
        lines("Multiclass log loss", "Lower is better.", result("multiclass_log_loss"), min=0),
        table("Each class against the rest", "The other panels have a line for each class.", sort="AUC", columns={
            "AUC": result("roc_auc", OF_A_CLASS),
            "Average precision": result("average_precision", OF_A_CLASS),
            "Positives": result("events", OF_A_CLASS, 'class="positive"', forget=["class"]),
        }),
        table("Commonest confusions", "Weighted events of a true class that gave another the highest score.",
              columns={"Events": f"topk(20, ({MATRIX} > 0) unless {DIAGONAL})"}),
    ],
    "Before labels come": [
        lines("Label coverage", "Share of events that have a label.", result("label_coverage"),
              unit="percentunit", min=0),
        lines("Score drift", "Population stability index, and the KS distance. Needs --reference.",
              result("score_psi"), beside={"KS": result("score_ks")}, min=0),
        lines("Estimated AUC", "From scores alone, so blind to a change in what they mean. Needs --reference.",
              result("estimated_roc_auc"), beside={"measured": AUC}),
        *(lines(f"Estimated {name}", "From scores alone. Needs --reference.", at_threshold(f"estimated_{name}"),
                beside={"measured": at_threshold(name)}, unit="percentunit", width=12)
          for name in ("precision", "recall")),
    ],
}
# fmt: on

DASHBOARD = dashboard("streameval-quality", "streameval: model quality", VARIABLES, SECTIONS)
