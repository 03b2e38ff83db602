"""Findings in words, as JSON, as gauges and as a sheet."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, tzinfo
from typing import Any

import orjson

from streameval.core.findings.finding import Finding, Symptom
from streameval.core.metrics.classes import TARGET, parted
from streameval.core.metrics.tidying import tidy
from streameval.core.windows.schedule import Span
from streameval.core.windows.series import Series
from streameval.outputs.prometheus import gauges
from streameval.outputs.tables.sheets import Kind, Section, Sheet
from streameval.outputs.terminal import amount, exact, printable
from streameval.units import format_instant, instant_to_clock

ALERT_LABELS = ("kind", "severity", "alertname")  # In a finding's gauges, a --by field of such a name gains `by_`.

HELP = {
    "finding": "1 while a fault holds. It names the segment that explains most of it, if one does",
    "finding_value": "What the finding's metric reads",
    "finding_baseline": "What it is compared with: the usual level, the floor or the champion's AUC",
    "finding_since_timestamp_seconds": "When the fault began",
    "roc_auc_usual": "The AUC that is usual for this window at this time of the week",
}


def summary(finding: Finding) -> str:
    return printable(sentence(finding))


def sentence(finding: Finding) -> str:
    """With names as they are, whatever characters they hold."""
    kind, series, _, value, baseline, threshold = finding.lead
    number = amount if kind.metric.endswith("second") else "{:.3f}".format
    parts = [
        kind.title.format(value=number(value), baseline=number(baseline)),
        None if threshold is None else f"at threshold {exact(threshold)}",
        series.model and f"for {','.join(map('='.join, series.model))}",
        series.segment and f"in {series.segment}={series.value}",
    ]
    return " ".join(map(str, filter(None, parts))).removesuffix(",")


def described(finding: Finding, zone: tzinfo = UTC) -> str:
    def moment(ms: int) -> str:
        return format_instant(instant_to_clock(ms // 1000 * 1000, zone)).replace("T", " ").removesuffix("Z")

    since, until_ms = moment(finding.since_ms), finding.until_ms
    when = f"since {since}" if until_ms is None else f"from {since} to {moment(until_ms)}"
    return f"{summary(finding)}, {when} {zone} ({finding.lead.kind.name}, window {finding.lead.window})"


def lines(findings: Sequence[Finding], zone: tzinfo = UTC, most: int | None = None) -> Iterator[str]:
    yield "Findings" if findings else "No findings."
    for finding in findings[:most]:
        yield f"  {finding.lead.kind.severity:8}  {described(finding, zone)}"
    if most and len(findings) > most:
        yield f"  and {len(findings) - most:,} more; --show findings lists them all"


def as_object(finding: Finding) -> dict[str, Any]:
    return {
        "kind": finding.lead.kind.name,
        "severity": finding.lead.kind.severity,
        "summary": summary(finding),
        **_symptom(finding.lead),
        "since": format_instant(finding.since_ms),
        "until": None if finding.until_ms is None else format_instant(finding.until_ms),
        "symptoms": list(map(_symptom, finding.symptoms)),
    }


def json_lines(findings: Sequence[Finding]) -> Iterator[bytes]:
    return (orjson.dumps(as_object(finding), option=orjson.OPT_APPEND_NEWLINE) for finding in findings)


def _symptom(symptom: Symptom) -> dict[str, Any]:
    kind, series, window, value, baseline, threshold = symptom
    model, target = parted(series.model)
    return {
        "kind": kind.name,
        "group": dict(model),
        **({} if target is None else {TARGET: target}),
        "segment": {series.segment: series.value} if series.segment else None,
        "window": window,
        "metric": kind.metric,
        "threshold": threshold,
        "value": tidy(value),
        "baseline": _rounded(baseline),
        "against": kind.against,
    }


def _rounded(baseline: float) -> float:
    """The past is kept in single precision."""
    return float(f"{baseline:.6g}")


def sheet(findings: Sequence[Finding], now_ms: int) -> Sheet:
    """A line's start and end are those of the fault, or `now_ms` if it has not ended."""
    kinds: dict[str, Kind] = {"kind": "text", "severity": "text", "metric": "text", "ended": "flag", "summary": "text"}

    def section(finding: Finding) -> Section:
        (kind, series, window, value, baseline, threshold), since_ms, until_ms, *_ = finding
        line = [kind.name, kind.severity, kind.metric, until_ms is not None, summary(finding)]
        span = Span(since_ms, now_ms if until_ms is None else until_ms)
        return Section(series, window, span, [[*line, threshold, tidy(value), _rounded(baseline)]])

    return Sheet([*kinds, "threshold", "observed", "baseline"], map(section, findings), kinds)


def render(findings: Sequence[Finding], usual: Mapping[tuple[Series, str], float]) -> bytes:
    families: dict[tuple[str, str], list[str]] = {}
    for (kind, series, window, value, baseline, threshold), since_ms, *_ in findings:
        own = [(f"by_{n}" if n in ALERT_LABELS else n, text) for n, text in gauges.series_labels(series, window)]
        if threshold is not None:
            own.append(("threshold", repr(threshold).removesuffix(".0")))
        labels = gauges.label_text((("kind", kind.name), *own))
        for name, number in zip(HELP, (1, tidy(value), _rounded(baseline), since_ms / 1000), strict=False):
            families.setdefault((gauges.PREFIX, name), []).append(f"{{{labels}}} {number!r}\n")
    for (series, window), auc in usual.items():
        labels = gauges.label_text(gauges.series_labels(series, window))
        families.setdefault((gauges.prefix(series), "roc_auc_usual"), []).append(f"{{{labels}}} {auc!r}\n")
    return "".join(
        (prefix + name).join([gauges.family_header(prefix, name, HELP), *samples])
        for (prefix, name), samples in families.items()
    ).encode()
