"""From the symptoms of each look at the windows to findings, which begin, hold and end.

Invariant: every symptom belongs to at most one finding, and a finding ends only on evidence that its lead is mended.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from streameval.core.arrays import Floats
from streameval.core.findings.evidence import Check, Evidence, Scene, checks
from streameval.core.findings.finding import Finding, Symptom
from streameval.core.findings.kinds import CRITICAL, RANKS, Limit, limit_for
from streameval.core.findings.past import MEMORY_MS, Level, Outages, Past
from streameval.core.findings.readings import AUC, RATES, RECALL, Readings, Roster, lineage, steadied
from streameval.core.metrics.classes import parted
from streameval.core.windows.schedule import EVER, Span
from streameval.core.windows.series import Model, Series
from streameval.units import HOUR, MINUTE

_MOST_SYMPTOMS = 20
_LONGEST_SETTLING_MS = 2 * MINUTE
_LOOKS_KEPT = 12


@dataclass
class _Sign:
    """A symptom, with the evidence for it."""

    evidence: Evidence
    row: int

    @cached_property
    def symptom(self) -> Symptom:
        return self.evidence.symptom(self.row)

    @property
    def span(self) -> Span:
        return self.evidence.readings.span

    @property
    def gap(self) -> float:
        return self.evidence.gaps.item(self.row)

    @property
    def kin(self) -> int:
        return self.evidence.readings.roster.kin_keys.item(self.row)

    @property
    def measure(self) -> tuple[int, int]:
        return self.kin, self.evidence.check.column

    @cached_property
    def located(self) -> _Sign:
        """Of a total: the same sign in the segment that explains it, if one does."""
        row = None if self.symptom.series.segment else self.evidence.culprit(self.row)
        return self if row is None else _Sign(self.evidence, row)

    @property
    def share(self) -> float:
        readings, column = self.evidence.readings, self.evidence.check.column
        amounts = self.evidence.baselines if column < RATES.stop else readings.events
        whole = amounts.item(readings.roster.totals[self.row])
        return amounts.item(self.row) / whole if whole > 0 else 1


@dataclass
class _Fault:
    finding: Finding
    lead: _Sign  # As it was when it became the lead.
    seen_ms: int  # When it was last not known to be mended.
    members: set[tuple[int, Check]] = field(default_factory=set)  # By kin.
    outages: set[tuple[int, int]] = field(default_factory=set)


class Judge:
    def __init__(self, limits: Sequence[Limit], thresholds: int, *, live: bool) -> None:
        """`thresholds` is the most that a model has. It is `live` if it sees windows while they are still filling."""
        self.thresholds, self._limits, self._live = thresholds, limits, live
        self._checks, self._outages = checks(RECALL + thresholds), Outages()
        self.past = Past(RECALL + thresholds, self._outages)
        self._looks: dict[str, Past] = defaultdict(lambda: Past(RECALL + thresholds, self._outages))
        self._faults: dict[Model, list[_Fault]] = defaultdict(list)
        self._suspected_ms: dict[Model, int] = {}  # Since when a model has had symptoms that belong to no finding.
        self._mended_ms: dict[Model, int] = {}
        self._known_limits: dict[tuple[Roster, str], Floats] = {}
        self._scenes: list[Scene] = []
        self.ended: list[Finding] = []  # At the last look.

    @property
    def findings(self) -> list[Finding]:
        """Those that hold, the most important first."""
        return sorted((fault.finding for faults in self._faults.values() for fault in faults), key=lambda f: f.order)

    @property
    def usual_aucs(self) -> dict[tuple[Series, str], float]:
        return {
            (series, readings.window): round(value, 6)
            for readings, usual, *_ in self._scenes
            for series, value in zip(readings.roster.series, usual.values[:, AUC].tolist(), strict=True)
            if value >= 0
        }

    def look(self, windows: Sequence[Readings]) -> None:
        """The windows end together, and the shortest comes first."""
        shortest, is_first = windows[0], not self._scenes
        now_ms, length_ms = shortest.span.end_ms, shortest.span.end_ms - shortest.span.start_ms
        self.past.note_presence(shortest, Span(now_ms, now_ms))
        self._outages.forget(now_ms - MEMORY_MS)
        if any(roster is not shortest.roster for roster, _ in self._known_limits):
            self._known_limits.clear()
        self._scenes = [self._scene(readings) for readings in windows]
        evidence = {check: [Evidence(check, scene) for scene in self._scenes] for check in self._checks}
        signs = _signs(evidence.values())
        self.ended = []
        # A fault shows in one series and kind after another. It is named once it has had time to show in most.
        settling_ms = min(length_ms // 2, _LONGEST_SETTLING_MS) if self._live and not is_first else 0
        for model in {*signs, *self._faults, *self._suspected_ms}:
            for fault in list(self._faults[model]):
                self._follow(model, fault, evidence[fault.lead.evidence.check], length_ms if self._live else 0)
            self._assign(model, signs.get(model, []), now_ms, settling_ms)
            if not self._faults[model]:
                del self._faults[model]
        self._mended_ms = {model: ms for model, ms in self._mended_ms.items() if ms > windows[-1].span.start_ms}
        for readings in windows if self._live else ():
            self._remember(readings)
        for past in (self.past, *self._looks.values()):
            past.release()

    def _scene(self, readings: Readings) -> Scene:
        roster, span = readings.roster, readings.span
        rows = np.arange(len(roster.keys))
        presence = np.array([self.past.presence.get(model, EVER) for model in roster.models]).reshape(-1, 2)
        usual = self.past.usual(roster, rows, span)
        if span.end_ms - span.start_ms > 2 * HOUR:
            self._narrow(usual, readings, presence)
        fresh = self._looks[readings.window].latest(roster, rows, span.start_ms) if self._live else None
        spanning = (presence[:, 0] <= span.start_ms).take(roster.model_numbers)
        return Scene(readings, usual, fresh, spanning, partial(self._limits_of, roster))

    def _narrow(self, usual: Level, readings: Readings, presence: Floats) -> None:
        """A version that has served for only some hours of a long window is compared with those hours."""
        roster, span = readings.roster, readings.span
        hours = np.stack([presence[:, 0] // HOUR, -(-presence[:, 1] // HOUR)], axis=1) * HOUR
        models: dict[Span, list[int]] = defaultdict(list)
        for number, (start_ms, end_ms) in enumerate(hours.clip(*span).tolist()):
            if 0 < end_ms - start_ms < span.end_ms - span.start_ms - HOUR:
                models[Span(start_ms, end_ms)].append(number)
        for served, numbers in models.items():
            rows = np.isin(roster.model_numbers, numbers).nonzero()[0]
            for whole, own in zip(usual[:3], self.past.usual(roster, rows, served), strict=False):
                whole[rows, RATES.stop :] = own[:, RATES.stop :]

    def _limits_of(self, roster: Roster, kind: str) -> Floats:
        if (roster, kind) not in self._known_limits:
            limits = np.array([limit_for(model, kind, self._limits) for model in roster.models])
            self._known_limits[roster, kind] = limits.take(roster.model_numbers)
        return self._known_limits[roster, kind]

    def _remember(self, readings: Readings) -> None:
        """A few looks at each window are kept as they were, before any late label or event."""
        looks, (start_ms, end_ms) = self._looks[readings.window], readings.span
        spacing_ms = (end_ms - start_ms) // 4 if end_ms - start_ms > 10 * MINUTE else (end_ms - start_ms) // 2
        if end_ms - spacing_ms >= looks.end_ms:
            looks.learn(readings._replace(span=Span(end_ms - spacing_ms, end_ms)))
            looks.keep(lambda span: span.end_ms > start_ms - _LOOKS_KEPT * spacing_ms)

    def _follow(self, model: Model, fault: _Fault, windows: list[Evidence], patience_ms: int) -> None:
        """Bring a finding's value up to date, and end it once its lead has been mended for a while, or has gone."""
        now_ms, lead = windows[0].readings.span.end_ms, fault.finding.lead
        rows = [(evidence, _successor(fault.lead, evidence.readings)) for evidence in windows]
        signs = [_Sign(evidence, row) for evidence, row in rows if row is not None]
        if signs and not _is_mended(signs, fault.lead.gap):
            fault.seen_ms = now_ms
        elif now_ms - fault.seen_ms >= patience_ms:
            self._faults[model].remove(fault)
            self.ended.append(fault.finding._replace(until_ms=fault.seen_ms))
            self._mended_ms[model] = fault.seen_ms
            for key in fault.outages:
                self._outages.end(key, fault.seen_ms)
        for sign in signs:
            if sign.evidence.readings.window == lead.window and not np.isnan(sign.gap):
                lead = lead._replace(value=sign.symptom.value, baseline=sign.symptom.baseline)
        fault.finding = fault.finding._replace(lead=lead, symptoms=())

    def _assign(self, model: Model, signs: list[_Sign], now_ms: int, settling_ms: int) -> None:
        """Each sign joins a finding of its model, or begins one."""
        faults, suspected_ms = self._faults[model], self._suspected_ms.pop(model, now_ms)
        for sign in signs:
            member = sign.kin, sign.evidence.check
            fault = next((fault for fault in faults if member in fault.members), None)
            if not fault and sign.span.start_ms < self._mended_ms.get(model, EVER.start_ms):
                continue  # Its window still holds a fault that has ended.
            fault = fault or next((fault for fault in faults if self._belongs(sign, fault)), None)
            if not fault or _is_graver(sign, fault):
                if now_ms - suspected_ms < settling_ms:
                    self._suspected_ms[model] = suspected_ms
                    return
                lead = sign.located
                since_ms = fault.finding.since_ms if fault else self._onset(lead)
                finding = Finding(lead.symptom, since_ms, share=lead.share)
                if not fault:
                    faults.append(fault := _Fault(finding, lead, now_ms))
                fault.finding, fault.lead = finding, lead
                self._admit(lead, fault)
            self._admit(sign, fault)

    def _admit(self, sign: _Sign, fault: _Fault) -> None:
        finding, check = fault.finding, sign.evidence.check
        fault.members.add((sign.kin, check))
        if check.kind.against == "usual" and sign.measure not in fault.outages:
            fault.outages.add(sign.measure)
            self._outages.begin(sign.measure, finding.since_ms, sign.evidence.baselines.item(sign.row))
        if (sign.kin, check) != (fault.lead.kin, fault.lead.evidence.check) and len(finding.symptoms) < _MOST_SYMPTOMS:
            fault.finding = finding._replace(symptoms=(*finding.symptoms, sign.symptom))

    def _belongs(self, sign: _Sign, fault: _Fault) -> bool:
        """Whether it is of the same nature and within the fault's reach, or else began at the same time."""
        own, lead = sign.located.symptom, fault.finding.lead
        if own.kind.of_input == lead.kind.of_input:
            if (own.series.segment, own.series.value) == (lead.series.segment, lead.series.value):
                return True
            # Another breakdown has some of the same events, among others that dilute them.
            diluted = own.series.segment not in ("", lead.series.segment) and sign.gap < fault.lead.gap
            if (diluted or not lead.series.segment) and not _is_graver(sign, fault):
                return True
        since_ms, shortest = fault.finding.since_ms, self._scenes[0].readings.span
        doubt_ms = max(sign.span.end_ms - min(sign.span.start_ms, since_ms), 2 * (shortest.end_ms - shortest.start_ms))
        return abs(self._onset(sign) - since_ms) <= doubt_ms // 2

    def _onset(self, sign: _Sign) -> int:
        """The start of the run of periods that is, on the whole, nearer to the value now than to the baseline."""
        evidence, (_, column, better) = sign.evidence, sign.evidence.check
        trail = list(self.past.trail(evidence.readings.roster, sign.row, column))
        trail = [period for period in trail if period[0].start_ms < sign.span.end_ms]
        values = np.array([evidence.baselines[sign.row], *(value for _, value, _ in trail)])
        level, *past = steadied(values, column)
        excesses = (better * (level - np.array(past)) - sign.gap / 2) * [size for *_, size in trail]
        if len(trail) and (running := excesses.cumsum()).max() > 0:
            return trail[int(running.argmax())][0].start_ms
        return sign.span.start_ms


def _signs(evidence: Iterable[list[Evidence]]) -> dict[Model, list[_Sign]]:
    """By model, whatever its version and class, the most important first. Each is from the shortest window with it."""
    found: dict[tuple[int, Check], _Sign] = {}
    for windows in evidence:
        for number, each in enumerate(windows):
            events = each.readings.events
            for row in sorted(each.holds.nonzero()[0].tolist(), key=lambda row: (-events[row], -row)):
                sign, series = _Sign(each, row), each.readings.roster.series[row]
                if (sign.kin, each.check) not in found:
                    rows = ((other, other.readings.roster.row_of.get(series)) for other in windows[:number])
                    if not _is_mended([_Sign(other, at) for other, at in rows if at is not None], sign.gap):
                        found[sign.kin, each.check] = sign
    by_model = defaultdict(list)
    for sign in sorted(found.values(), key=_importance):
        by_model[lineage(parted(sign.symptom.series.model)[0])].append(sign)
    return by_model


def _importance(sign: _Sign) -> tuple[int, int, bool, float]:
    length_ms, symptom = sign.span.end_ms - sign.span.start_ms, sign.symptom
    return RANKS[symptom.kind.name], length_ms, bool(symptom.series.segment), -sign.share * sign.gap**2


def _is_mended(windows: Iterable[_Sign], former_gap: float) -> bool:
    """By the shortest window that can tell."""
    verdicts = (sign.evidence.is_mended(sign.row, former_gap) for sign in windows)
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _is_graver(sign: _Sign, fault: _Fault) -> bool:
    return sign.symptom.kind.severity == CRITICAL != fault.finding.lead.kind.severity


def _successor(lead: _Sign, readings: Readings) -> int | None:
    """The row of a finding's series; or once that has no events, of the busiest version."""
    row = readings.roster.row_of.get(lead.evidence.readings.roster.series[lead.row])
    if row is not None and readings.events[row]:
        return row
    kin = (readings.roster.kin_keys == lead.kin).nonzero()[0]
    return int(kin[readings.events.take(kin).argmax()]) if len(kin) else None
