"""A judge's faults and outages to a snapshot and back, so that a finding goes on through a failover.

Kinds and measures are stored by name. What this release has no name for is left out, and judged afresh.
"""

from contextlib import suppress

import msgspec

from streameval.config.settings import Results
from streameval.core.findings.evidence import Check
from streameval.core.findings.faults import Fault, Lead
from streameval.core.findings.finding import Finding, Symptom
from streameval.core.findings.judge import Judge
from streameval.core.findings.kinds import KINDS, limit_for
from streameval.core.findings.readings import MEASURES
from streameval.core.windows.schedule import Span
from streameval.monitor.formats import StoredCheck, StoredFault, StoredFindings
from streameval.units import format_duration


def capture(judge: Judge, results: Results) -> StoredFindings:
    names = _measures(judge)

    def named(check: Check) -> StoredCheck:
        return check.kind.name, names[check.column], check.sign

    def stored(fault: Fault) -> StoredFault:
        (symptom, since_ms, until_ms, _, share), lead = fault.finding, fault.lead
        return StoredFault(
            (symptom.kind.name, *symptom[1:]),
            (lead.series, named(lead.check), lead.length_ms, lead.gap),
            since_ms,
            fault.seen_ms,
            until_ms is not None,
            share,
            _terms(fault, results),
            sorted((kin, named(check)) for kin, check in fault.members),
            sorted((kin, names[column]) for kin, column in fault.outages),
        )

    outages = [(kin, names[column], *span, level) for (kin, column), (span, level) in judge.outages.known.items()]
    return StoredFindings(list(map(stored, judge.faults)), outages)


def resume(judge: Judge, kept: StoredFindings, results: Results) -> None:
    columns = {name: column for column, name in enumerate(_measures(judge))}

    def check(kind: str, measure: str, sign: int) -> Check:
        return Check(KINDS[kind], columns[measure], sign)

    faults = []
    for stored in kept.faults:
        with suppress(KeyError):
            symptom, (series, by, length_ms, gap) = stored.symptom, stored.lead
            until_ms = stored.seen_ms if stored.ended else None
            fault = Fault(
                Finding(Symptom(KINDS[symptom[0]], *symptom[1:]), stored.since_ms, until_ms, share=stored.share),
                Lead(series, check(*by), length_ms, gap),
                stored.seen_ms,
                {(kin, check(*own)) for kin, own in stored.members if own[0] in KINDS and own[1] in columns},
                {(kin, columns[measure]) for kin, measure in stored.outages if measure in columns},
            )
            if _terms(fault, results) == stored.terms:
                faults.append(fault)
    outages = {
        (kin, columns[measure]): (Span(start_ms, end_ms), level)
        for kin, measure, start_ms, end_ms, level in kept.outages
        if measure in columns
    }
    judge.resume(faults, outages, max((stored.seen_ms for stored in kept.faults), default=0))


def _measures(judge: Judge) -> list[str]:
    return [*MEASURES, *(f"recall_{number}" for number in range(judge.thresholds))]


def _terms(fault: Fault, results: Results) -> str:
    """The options that it was found by. Under others it might never be seen to end, so it is judged afresh."""
    (kind, _, window, *_, threshold), lead = fault.finding.lead, fault.lead
    terms = [
        limit_for(lead.series.model, lead.check.limited_as, results.limit),
        window in map(format_duration, results.window),
        None if threshold is None else [(each.value, each.model) for each in results.threshold],
        {"champion": results.champion, "reference": results.reference}.get(kind.against),
    ]
    return msgspec.json.encode(terms).decode()
