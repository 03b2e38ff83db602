"""Results for a person: a card for each of a few models, and tables to compare segments, windows and steps."""

from collections.abc import Iterable, Iterator
from itertools import islice, zip_longest

from streameval.core.metrics.rates import Goals
from streameval.core.metrics.rows import Row, Values
from streameval.outputs.tables import classes, text
from streameval.outputs.terminal import aligned, amount, exact, rate

_MOST_CARDS = 3
_PAGE_ROWS = 5000  # Columns are sized a page at a time, so that memory is bounded.
_PANEL_WIDTH = 42
_NOTABLE_ERROR_BOUND = 0.01

_OF_RANKING = {"average_precision": "average precision", "ks": "KS", "gini": "Gini"}
_OF_PROBABILITIES = {
    "log_loss": "log loss", "brier": "Brier", "expected_calibration_error": "calibration error",
    "predicted_over_observed": "predicted / observed",
}  # fmt: skip
_BY_COUNT = {
    "roc_auc_by_count": "AUC by count", "precision_by_count": "prec. by count", "recall_by_count": "rec. by count"
}  # fmt: skip
_OF_DRIFT = {"score_psi": "PSI", "score_ks": "KS of scores", "estimated_roc_auc": "estimated AUC"}


def lines(rows: Iterable[Row], goals: Goals, *, windowed: bool = False) -> Iterator[str]:
    rows = iter(rows)
    page = list(islice(rows, _PAGE_ROWS))
    totals = [row for row in page if not row.series.segment]
    sections: list[Iterable[str]] = []
    if windowed and page and not any(row.span for row in page):
        sections.append([text.ALL_EVENTS])
    if page and page[0].targets:
        sections += _tables(page)
    elif len(totals) <= _MOST_CARDS and len({(row.window, row.span) for row in page}) == 1:
        sections += [_card(row, goals) for row in totals]
        if len(page) > 1:
            sections.append(text.quality(page))
        if len(page) > len(totals):
            sections.append(text.confusion(page))
    elif page:
        sections += _tables(page)
    for number, section in enumerate(sections):
        if number:
            yield ""
        yield from section
    while page := list(islice(rows, _PAGE_ROWS)):
        for section in _tables(page):
            yield from ("", *section)


def _tables(page: list[Row]) -> list[Iterable[str]]:
    binary = [row for row in page if not row.is_summary]
    summaries = classes.sections([row for row in page if row.is_summary])
    return [*summaries, text.quality(binary), text.confusion(binary)] if binary else summaries


def _card(row: Row, goals: Goals) -> Iterator[str]:
    values = row.values
    positives, negatives, unlabelled = (values[name] or 0 for name in ("positives", "negatives", "unlabelled"))
    counts = [f"{positives:,} positive", f"{negatives:,} negative"]
    if unlabelled:
        counts.append(f"{unlabelled:,} unlabelled")
    base_rate = "" if values["base_rate"] is None else f"; base rate {100 * values['base_rate']:.3g}%"
    yield from filter(None, [text.heading(row, windowed=False)])
    yield f"{positives + negatives + unlabelled:,} events: {', '.join(counts)}{base_rate}"
    yield from text.partial_notes([row])
    if values["labels_pending"]:
        yield text.PENDING_NOTE
    if row.earlier and row.earlier.span:
        yield f"Compared with {text.bounds(row.earlier.span, row.zone)}"

    auc, margin = values["roc_auc"], row.auc_margin
    ranking = _panel("Ranking", values, {"roc_auc": "AUC", **_by_count(values), **_OF_RANKING})
    if margin is not None:
        ranking[1] += f" ± {rate(margin)}"
    difference, low, high = (values.get(f"roc_auc_difference{end}") for end in ("", "_low", "_high"))
    if difference is not None:
        paired = ", paired" if values["roc_auc_paired"] else ""
        interval = "" if low is None else f" ({low:+.4f} to {high:+.4f}{paired})"
        ranking.append(f"AUC less champion {difference:+.4f}{interval}")
    if "roc_auc_change" in values:
        earlier = row.earlier and row.earlier.values["roc_auc"]
        ranking.append(f"earlier AUC {rate(earlier)}; change {text.change(row)}")
    panels = [ranking, _panel("Probabilities", values, _OF_PROBABILITIES), _panel("Drift", values, _OF_DRIFT)]
    yield from _beside(panels)
    if auc is None:
        remedy = "" if values["labels_pending"] and values["negatives"] == 0 else "; check --label and --positive"
        yield from ("", f"  Ranking needs both classes{remedy}.")
    elif (error_bound := values["roc_auc_error_bound"] or 0) > _NOTABLE_ERROR_BOUND:
        yield from ("", f"  Many scores share a bin. Unless they are equal, the AUC may be off by {error_bound:.4f}.")
    if positives or negatives:
        for at in row.thresholds:
            yield from _beside(_at_threshold(at, values))
    if auc is not None:
        yield from _beside([_operating_points(values, goals)])


def _by_count(values: Values) -> dict[str, str]:
    return {name: title for name, title in _BY_COUNT.items() if text.tells(name, values)}


def _panel(title: str, values: Values, titles: dict[str, str]) -> list[str]:
    if all(values.get(name) is None for name in titles):
        return []
    return list(aligned({title: list(titles.values()), "": [rate(values.get(name)) for name in titles]}, 1))


def _at_threshold(at: Values, values: Values) -> list[list[str]]:
    matrix = {
        f"Threshold {exact(at['threshold'])}": ["positive", "negative"],
        "flagged": [amount(at["tp"]), amount(at["fp"])],
        "not flagged": [amount(at["fn"]), amount(at["tn"])],
    }
    caveat = [f"{amount(at['unresolved_events'])} events unresolved"] if at["unresolved_events"] else []
    accuracy = f"accuracy {rate(at['accuracy'])}; majority guess {rate(values['majority_accuracy'])}"
    rates = [
        {"precision": "precision", "recall": "recall", "specificity": "specificity", **_by_count(at)},
        {"f1": "F1", "mcc": "MCC", "lift": "lift"},
    ]
    return [[*aligned(matrix, 1), accuracy, *caveat], *(_panel(" ", at, titles) for titles in rates)]


def _operating_points(values: Values, goals: Goals) -> list[str]:
    titles = {
        "best_f1": "best F1",
        "lowest_cost": f"lowest cost (FP {goals.fp_cost:g}, FN {goals.fn_cost:g})",
        "recall_at_fpr": f"recall at {goals.max_fpr * 100:g}% false-positive rate",
        "recall_at_precision": f"recall at {goals.min_precision * 100:g}% precision",
        "precision_at_top": f"precision in the top {goals.top_share * 100:g}%",
    }
    columns = {
        "Operating points": list(titles.values()),
        "": [(amount if name == "lowest_cost" else rate)(values[name]) for name in titles],
        "threshold": [exact(values[f"{name}_threshold"]) for name in titles],
    }
    return list(aligned(columns, 1))


def _beside(panels: list[list[str]]) -> Iterator[str]:
    panels = list(filter(None, panels))
    widths = [max(_PANEL_WIDTH if n == 0 else 0, *map(len, panel)) + 4 for n, panel in enumerate(panels)]
    if panels:
        yield ""
    for parts in zip_longest(*panels, fillvalue=""):
        yield ("  " + "".join(map(str.ljust, parts, widths, strict=False))).rstrip()
