"""From the symptoms of each look at the windows to findings, which begin, hold and end.

Invariant: every symptom belongs to at most one finding, and a finding ends only on evidence that its lead is mended.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from streameval.core.arrays import Floats, Mask
from streameval.core.findings.evidence import LEAST_EVENTS, Check, Evidence, Scene, checks
from streameval.core.findings.faults import Fault, Lead
from streameval.core.findings.finding import Finding, Symptom
from streameval.core.findings.kinds import CRITICAL, RANKS, Limit, limit_for
from streameval.core.findings.past import MEMORY_MS, Level, Measure, Outage, Outages, Past
from streameval.core.findings.readings import AUC, RATES, RECALL, Readings, Roster, kin_name, lineage, steadied
from streameval.core.metrics.classes import parted
from streameval.core.windows.schedule import EVER, Span
from streameval.core.windows.series import Model, Series
from streameval.units import HOUR, MINUTE

_MOST_SYMPTOMS = 20
_LONGEST_SETTLING_MS = 2 * MINUTE
_LOOKS_KEPT = 24  # Their median follows a fall halfway through them. By then, a longer window should show it.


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
    def length_ms(self) -> int:
        return self.span.end_ms - self.span.start_ms

    @property
    def gap(self) -> float:
        return self.evidence.gaps.item(self.row)

    @property
    def series(self) -> Series:
        return self.evidence.readings.roster.series[self.row]

    @cached_property
    def kin(self) -> Series:
        return kin_name(self.series)

    @property
    def measure(self) -> Measure:
        return self.kin, self.evidence.check.column

    @cached_property
    def located(self) -> _Sign:
        """The same sign in the series that explains it best."""
        return self if (row := self.evidence.locate(self.row)) == self.row else _Sign(self.evidence, row)

    @property
    def share(self) -> float:
        readings, column = self.evidence.readings, self.evidence.check.column
        amounts = self.evidence.baselines if column < RATES.stop else readings.events
        whole = amounts.item(readings.roster.totals[self.row])
        return amounts.item(self.row) / whole if whole > 0 else 1


class Judge:
    def __init__(self, limits: Sequence[Limit], thresholds: int, *, live: bool) -> None:
        """`thresholds` is the most that a model has. It is `live` if it sees windows while they are still filling."""
        self.thresholds, self._limits, self._live = thresholds, limits, live
        self._checks, self.outages = checks(RECALL + thresholds), Outages()
        self.past = Past(RECALL + thresholds, self.outages)
        self._looks: dict[str, Past] = defaultdict(lambda: Past(RECALL + thresholds, self.outages))
        self._faults: dict[Model, list[Fault]] = defaultdict(list)
        self._suspected: dict[Model, Span] = {}  # From the first look with symptoms of no finding, to the last.
        self._mended: list[Fault] = []  # While a window still holds them.
        self._known_limits: dict[tuple[Roster, str], Floats] = {}
        self._scenes: list[Scene] = []
        self.ended: list[Finding] = []  # At the last look.

    @property
    def findings(self) -> list[Finding]:
        """Those that hold, the most important first."""
        return sorted((fault.finding for faults in self._faults.values() for fault in faults), key=lambda f: f.order)

    @property
    def faults(self) -> list[Fault]:
        """With those that have ended, while a window still holds them."""
        return [*(fault for faults in self._faults.values() for fault in faults), *self._mended]

    def resume(self, faults: Sequence[Fault], outages: Mapping[Measure, Outage], at_ms: int) -> None:
        """Go on from where another judge was at `at_ms`. An outage whose fault is not among these ends then."""
        self._mended = [fault for fault in faults if fault.finding.until_ms is not None]
        lasting = set()
        for fault in (fault for fault in faults if fault.finding.until_ms is None):
            self._faults[_family(fault.lead.series)].append(fault)
            lasting |= fault.outages
        for measure, (span, level) in outages.items():
            self.outages.begin(measure, span.start_ms, level)
            self.outages.end(measure, span.end_ms if measure in lasting or span.end_ms < EVER.end_ms else at_ms)

    @property
    def is_settling(self) -> bool:
        """Whether there are symptoms that have yet to become a finding."""
        return bool(self._suspected)

    @property
    def usual_aucs(self) -> dict[tuple[Series, str], float]:
        return {
            (series, readings.window): round(value, 6)
            for readings, usual, *_ in self._scenes
            for series, value in zip(readings.roster.series, usual.values[AUC].tolist(), strict=True)
            if value >= 0
        }

    def look(self, windows: Sequence[Readings]) -> None:
        """The windows end together, and the shortest comes first."""
        shortest, is_first = windows[0], not self._scenes
        now_ms, length_ms = shortest.span.end_ms, shortest.span.end_ms - shortest.span.start_ms
        self.past.note_presence(shortest, Span(now_ms, now_ms))
        self.outages.forget(now_ms - MEMORY_MS)
        if any(roster is not shortest.roster for roster, _ in self._known_limits):
            self._known_limits.clear()
        self._scenes = [self._scene(readings) for readings in windows]
        held = {fault.lead.check for faults in self._faults.values() for fault in faults}
        evidence = {
            check: [Evidence(check, scene) for scene in self._scenes]
            for check in self._checks
            if check in held or any(scene.can_judge(check) for scene in self._scenes)
        }
        signs = _signs(evidence.values())
        self.ended = []
        # A fault shows in one series and kind after another. It is named once it has had time to show in most.
        settling_ms = min(length_ms // 2, _LONGEST_SETTLING_MS) if self._live and not is_first else 0
        for model in {*signs, *self._faults}:
            for fault in list(self._faults[model]):
                self._follow(model, fault, evidence[fault.lead.check], length_ms if self._live else 0)
            self._assign(model, signs.get(model, []), now_ms, settling_ms)
            if not self._faults[model]:
                del self._faults[model]
        self._suspected = {model: span for model, span in self._suspected.items() if span.end_ms > now_ms - length_ms}
        self._mended = [fault for fault in self._mended if fault.seen_ms > windows[-1].span.start_ms]
        for readings in windows if self._live else ():
            self._remember(readings)
        for past in (self.past, *self._looks.values()):
            past.release()

    def _scene(self, readings: Readings) -> Scene:
        roster, span = readings.roster, readings.span
        length_ms, large = span.end_ms - span.start_ms, (readings.events >= LEAST_EVENTS) | ~roster.is_segment
        presence = np.array([self.past.presence.get(model, EVER) for model in roster.models]).reshape(-1, 2)
        usual = self.past.usual(roster, span, large)
        if length_ms > 2 * HOUR:
            self._narrow(usual, readings, presence, large)
        fresh = self._looks[readings.window].latest(roster, span.start_ms, large) if self._live else None
        ages = ((span.end_ms - presence[:, 0]) / length_ms).take(roster.model_numbers)
        return Scene(readings, usual, fresh, ages, self.past.knows_week(span), partial(self._limits_of, roster))

    def _narrow(self, usual: Level, readings: Readings, presence: Floats, large: Mask) -> None:
        """A version that has served for only some hours of a long window is compared with those hours."""
        roster, span = readings.roster, readings.span
        hours = np.stack([presence[:, 0] // HOUR, -(-presence[:, 1] // HOUR)], axis=1) * HOUR
        models: dict[Span, list[int]] = defaultdict(list)
        for number, (start_ms, end_ms) in enumerate(hours.clip(*span).tolist()):
            if 0 < end_ms - start_ms < span.end_ms - span.start_ms - HOUR:
                models[Span(start_ms, end_ms)].append(number)
        for served, numbers in models.items():
            own = np.isin(roster.model_numbers, numbers)
            for whole, part in zip(usual, self.past.usual(roster, served, large & own), strict=True):
                np.copyto(whole[RATES.stop :], part[RATES.stop :], where=own)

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

    def _follow(self, model: Model, fault: Fault, windows: list[Evidence], patience_ms: int) -> None:
        """Bring a finding's value up to date, and end it once its lead has been mended for a while, or has gone."""
        now_ms, lead = windows[0].readings.span.end_ms, fault.finding.lead
        rows = [(evidence, _successor(fault.lead, evidence.readings)) for evidence in windows]
        signs = [_Sign(evidence, row) for evidence, row in rows if row is not None]
        # A longer window that reaches back before the fault dilutes it, which is no sign of its end.
        own_ms, since_ms = fault.lead.length_ms, fault.finding.since_ms
        telling = [sign for sign in signs if sign.length_ms < 1.25 * own_ms or sign.span.start_ms >= since_ms]
        if signs and not _is_mended(telling, fault.lead.gap):
            fault.seen_ms = now_ms
        elif now_ms - fault.seen_ms >= patience_ms:
            self._faults[model].remove(fault)
            fault.finding = fault.finding._replace(until_ms=fault.seen_ms)
            self.ended.append(fault.finding)
            self._mended.append(fault)
            for key in fault.outages:
                self.outages.end(key, fault.seen_ms)
        for sign in signs:
            if sign.evidence.readings.window == lead.window and not np.isnan(sign.gap):
                lead = lead._replace(value=sign.symptom.value, baseline=sign.symptom.baseline)
        fault.finding = fault.finding._replace(lead=lead, symptoms=())

    def _assign(self, model: Model, signs: list[_Sign], now_ms: int, settling_ms: int) -> None:
        """Each sign joins a finding of its model, or begins one."""
        faults, suspected_ms = self._faults[model], self._suspected.get(model, Span(now_ms, now_ms)).start_ms
        mended = [fault for fault in self._mended if _family(fault.lead.series) == model]
        for sign in signs:
            member = sign.kin, sign.evidence.check
            fault = next((fault for fault in faults if member in fault.members), None)
            if not fault and any(self._lingers(sign, ended) for ended in mended):
                continue
            fault = fault or next((fault for fault in faults if self._belongs(sign, fault)), None)
            if not fault or _is_graver(sign, fault):
                if now_ms - suspected_ms < settling_ms:
                    self._suspected[model] = Span(suspected_ms, now_ms)
                    continue
                self._suspected.pop(model, None)
                lead = sign.located
                since_ms = fault.finding.since_ms if fault else self._onset(lead)
                finding = Finding(lead.symptom, since_ms, share=lead.share)
                kept = Lead(lead.series, lead.evidence.check, lead.length_ms, lead.gap)
                if not fault:
                    faults.append(fault := Fault(finding, kept, now_ms))
                fault.finding, fault.lead = finding, kept
                self._admit(lead, fault)
            self._admit(sign, fault)

    def _admit(self, sign: _Sign, fault: Fault) -> None:
        finding, check = fault.finding, sign.evidence.check
        fault.members.add((sign.kin, check))
        if check.kind.against == "usual" and sign.measure not in fault.outages:
            fault.outages.add(sign.measure)
            self.outages.begin(sign.measure, finding.since_ms, sign.evidence.baselines.item(sign.row))
        if (sign.kin, check) != (kin_name(fault.lead.series), fault.lead.check) and len(
            finding.symptoms
        ) < _MOST_SYMPTOMS:
            fault.finding = finding._replace(symptoms=(*finding.symptoms, sign.symptom))

    def _lingers(self, sign: _Sign, ended: Fault) -> bool:
        """Whether it is only what its window still holds of a fault that has ended."""
        if sign.span.start_ms >= ended.seen_ms:
            return False
        alike = sign.symptom.kind.of_input == ended.finding.lead.kind.of_input or not _is_graver(sign, ended)
        return (sign.kin, sign.evidence.check) in ended.members or (alike and self._belongs(sign, ended))

    def _belongs(self, sign: _Sign, fault: Fault) -> bool:
        """Whether it is of the same nature and within the fault's reach, or else began at the same time."""
        own, lead = sign.located.symptom, fault.finding.lead
        if own.kind.of_input == lead.kind.of_input:
            # A mild finding that stands must not hide a worse fault that comes later.
            worse = lead.kind.severity == CRITICAL and RANKS[own.kind.name] < RANKS[lead.kind.name]
            if (own.series.segment, own.series.value) == (lead.series.segment, lead.series.value) and not worse:
                return True
            # Another breakdown has some of the same events, among others that dilute them.
            reach = 2 * fault.lead.gap * min(1, fault.finding.share / max(sign.share, 1e-9))
            if own.series.segment != lead.series.segment and sign.gap < reach and not _is_graver(sign, fault):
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
        return max(sign.span.start_ms, trail[0][0].start_ms) if trail else sign.span.start_ms


def _signs(evidence: Iterable[list[Evidence]]) -> dict[Model, list[_Sign]]:
    """By family, the most important first. Each is from the shortest window with it."""
    found: dict[tuple[Series, Check], _Sign] = {}
    for windows in evidence:
        for number, each in enumerate(windows):
            events = each.readings.events
            for row in sorted(each.holds.nonzero()[0].tolist(), key=lambda row: (-events[row], -row)):
                sign, series = _Sign(each, row), each.readings.roster.series[row]
                # A segment that has only moved with its model is judged with it.
                if (sign.kin, each.check) not in found and (
                    sign.located.symptom.series.segment or each.holds[sign.located.row]
                ):
                    rows = ((other, other.readings.roster.row_of.get(series)) for other in windows[:number])
                    shorter = (_Sign(other, at) for other, at in rows if at is not None)
                    if not _is_mended((s for s in shorter if not s.evidence.has_adapted(s.row, sign.gap)), sign.gap):
                        found[sign.kin, each.check] = sign
    by_model = defaultdict(list)
    for sign in sorted(found.values(), key=_importance):
        by_model[_family(sign.series)].append(sign)
    return by_model


def _family(series: Series) -> Model:
    """Its model, whatever the version and class."""
    return lineage(parted(series.model)[0])


def _importance(sign: _Sign) -> tuple[int, int, bool, float]:
    symptom = sign.symptom
    return RANKS[symptom.kind.name], sign.length_ms, bool(symptom.series.segment), -sign.share * sign.gap**2


def _is_mended(windows: Iterable[_Sign], former_gap: float) -> bool:
    """By the shortest window that can tell."""
    verdicts = (sign.evidence.is_mended(sign.row, former_gap) for sign in windows)
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _is_graver(sign: _Sign, fault: Fault) -> bool:
    return sign.symptom.kind.severity == CRITICAL != fault.finding.lead.kind.severity


def _successor(lead: Lead, readings: Readings) -> int | None:
    """The row of a finding's series; or once that has no events, of the busiest version."""
    row = readings.roster.row_of.get(lead.series)
    if row is not None and readings.events[row]:
        return row
    kin = readings.roster.kin_of(kin_name(lead.series))
    return int(kin[readings.events.take(kin).argmax()]) if len(kin) else None
