"""How far each series of one window is from its baselines, and whether that is beyond chance and matters."""

from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from streameval.core.arrays import Floats, Mask
from streameval.core.findings.finding import Symptom
from streameval.core.findings.kinds import KINDS, Kind
from streameval.core.findings.past import Level
from streameval.core.findings.readings import (
    AUC,
    CALIBRATION,
    COVERAGE,
    DIFFERENCE,
    ESTIMATE,
    PSI,
    RARER_CLASS,
    RATES,
    RECALL,
    TIES,
    VOLUME,
    Readings,
    steadied,
)
from streameval.core.metrics.classes import parted
from streameval.units import HOUR

_CHANCE = 1e-6  # That one look at all totals, or at all segments, takes noise for a symptom of one kind.
_UNSTEADY_DEVIATIONS = 4
_MATTERS_BY = 2  # Standard errors beyond the limit.
_CLEAR_BY = 3  # Standard errors that tell a series' recovery, or its part in a fall.
LEAST_EVENTS, _LEAST_FOR_AUC, _LEAST_FOR_DRIFT = 30, 20, 200
_NEARLY_ALL, _AS_USUAL = 0.9, 0.95


class Check(NamedTuple):
    kind: Kind
    column: int
    sign: int = 1  # Of what is better.

    @property
    def limited_as(self) -> str:
        """The kind whose limit it has."""
        return "volume_fell" if self.column == RARER_CLASS else self.kind.name


def checks(columns: int) -> list[Check]:
    plain = {
        "auc_dropped": AUC, "auc_low": AUC, "volume_fell": VOLUME, "label_coverage_fell": COVERAGE,
        "auc_missing": RARER_CLASS, "behind_champion": DIFFERENCE, "miscalibrated": CALIBRATION,
        "estimated_auc_dropped": ESTIMATE,
    }  # fmt: skip
    return [
        *(Check(KINDS[name], column) for name, column in plain.items()),
        Check(KINDS["miscalibrated"], CALIBRATION, -1),
        Check(KINDS["score_drift"], PSI, -1),
        *(Check(KINDS["recall_dropped"], column) for column in range(RECALL, columns)),
    ]


class Scene(NamedTuple):
    """What one window is judged by."""

    readings: Readings
    usual: Level
    # How this window has lately read at the time, before late labels and events. None where all is read afterwards.
    fresh: Level | None
    ages: Floats  # Of each series' model, in lengths of the window.
    knows_week: bool
    limits_of: Callable[[str], Floats]

    def can_judge(self, check: Check) -> bool:
        return bool(self.readings.sizes[:, check.column].any())


class Evidence:
    """One check of one window, by series. Gaps and errors are on the steadied scale, and NaN where it is not judged."""

    @np.errstate(all="ignore")
    def __init__(self, check: Check, scene: Scene) -> None:
        self.check, self.readings, self._usual = check, scene.readings, scene.usual.values
        kind, column, sign = check
        values, sizes = self.readings.values[:, column], self.readings.sizes[:, column]
        self.baselines, variances, unsteadiness = _baselines(check, scene)
        level = steadied(self.baselines, column)
        self._tolerances = sign * (level - steadied(_bars(check, scene, self.baselines), column))
        # One event's benefit of the doubt keeps the steadied scale honest for small counts.
        self.gaps = sign * (level - steadied(values + sign / sizes, column))
        self.gaps[~self._is_enough() | np.isnan(self._tolerances)] = np.nan
        own = 1 / sizes
        if column == AUC:
            own = np.fmax(own, np.minimum(self.readings.auc_stderr**2 / (values * (1 - values)), 3 * own))
        self._errors = np.sqrt(own + variances)
        chance = _critical(self.readings.roster.is_segment, ~np.isnan(self.gaps)) * self._errors
        # Totals are few, so their margins are one deviation less. But a first week shows little of how they vary.
        keen = ~self.readings.roster.is_segment
        self.holds: Mask = self.gaps > np.maximum(
            self._tolerances + (_MATTERS_BY - keen) * self._errors,
            np.sqrt(chance**2 + (_UNSTEADY_DEVIATIONS - (keen & scene.knows_week)) ** 2 * unsteadiness),
        )
        if kind.name == "auc_missing":
            self.holds &= values == 0

    def _is_enough(self) -> Mask:
        column = self.check.column
        sizes = self.readings.sizes[:, column]
        if column in (AUC, DIFFERENCE):
            return self.readings.rarer >= (_LEAST_FOR_AUC if column == AUC else LEAST_EVENTS)
        if column in (VOLUME, RARER_CLASS, CALIBRATION):
            return self.baselines * sizes >= LEAST_EVENTS
        return sizes >= (_LEAST_FOR_DRIFT if column == PSI else LEAST_EVENTS)

    def has_adapted(self, row: int, gap: float) -> bool:
        """Whether its baseline has followed a fall of this size, as that of a window which is still filling does."""
        _, column, sign = self.check
        usual, baseline = steadied(np.array([self._usual[column, row], self.baselines[row]]), column)
        return self.check.kind.against == "usual" and bool(sign * (usual - baseline) > gap / 2)

    def is_mended(self, row: int, former_gap: float) -> bool | None:
        """Whether a gap of this size has closed. None if this window cannot tell."""
        gap, error, slack = self.gaps[row], self._errors[row], self._tolerances[row] / 2
        if gap < max(slack, error) and gap + _CLEAR_BY * error < former_gap:
            return True
        return False if gap > max(slack, _CLEAR_BY * error) else None

    @np.errstate(all="ignore")
    def locate(self, row: int) -> int:
        """Where a fall lies: in the segment value that explains most of its total's, or in all of the model alike."""
        readings, (_, column, sign) = self.readings, self.check
        total = readings.roster.totals.item(row)
        falls, shares = sign * (self.baselines - readings.values[:, column]), readings.events / readings.events[total]
        if column in (VOLUME, RARER_CLASS):
            falls, shares = falls / self.baselines, self.baselines / self.baselines[total]
        elif column == AUC or column >= RECALL:
            shares = readings.sizes[:, column] / readings.sizes[total, column]
        parts, clear = shares * falls, self.gaps > _CLEAR_BY * self._errors
        contrasts = falls - 2 * (falls[total] - parts) / (1 - shares)  # Positive if the rest has fallen far less.
        doubts = _CLEAR_BY * self._errors * falls / self.gaps * np.sqrt(1 - shares)  # Of its fall beyond the total's.
        stands_out = (contrasts > 0) & (falls - falls[total] > doubts) & (shares < _NEARLY_ALL)
        if row != total and (stands_out[row] or not clear[total] or self.check.kind.against == "floor"):
            return row
        explains = (readings.roster.totals == total) & stands_out & clear & (parts > falls[total] / 2)
        return int(np.where(explains, parts * contrasts, 0).argmax()) if explains.any() else total

    def symptom(self, row: int) -> Symptom:
        readings, (kind, column, _) = self.readings, self.check
        series, values = readings.roster.series[row], readings.values[row].tolist()
        value, baseline, threshold = values[column], self.baselines.item(row), None
        if kind.name == "auc_dropped" and values[TIES] - self._usual[TIES, row] > (baseline - value) / 4:
            kind = KINDS["scores_tied"]
        elif kind.name == "auc_low" and value + values[TIES] >= baseline:
            kind = KINDS["auc_unresolved"]
        elif column == DIFFERENCE:
            value, baseline = values[AUC], values[AUC] - value
        elif column == CALIBRATION:  # It is judged as observed over predicted, which is defined without positives.
            value, baseline = 1 / max(value, 0.5 / readings.sizes.item(row, column)), 1 / baseline
        elif column >= RECALL:
            threshold = readings.thresholds.item(row, column - RECALL)
        elif column in (VOLUME, COVERAGE):  # All classes of a model have the same.
            series = series._replace(model=parted(series.model)[0])
        return Symptom(kind, series, readings.window, value, baseline, threshold)


def _baselines(check: Check, scene: Scene) -> tuple[Floats, Floats | float, Floats | float]:
    """With the variance and the unsteadiness of each."""
    (kind, column, sign), fresh = check, scene.fresh
    settled = _settled(column, scene)
    if kind.against != "usual":
        return np.where(settled, scene.limits_of(kind.name) if kind.against == "floor" else 0, np.nan), 0, 0
    own = [part[column] for part in scene.usual]
    if fresh is None:
        settled = settled | (column == VOLUME)
        return np.where(settled, own[0], np.nan), own[1], own[2]
    # What is still coming is missing from every look at the window. So it must also be worse than at other looks.
    other = [part[column] for part in fresh]
    lenient = (~settled | (column == COVERAGE)) & (sign * other[0] < sign * own[0])
    values, variances, unsteadiness = (np.where(lenient, *pair) for pair in zip(other, own, strict=True))
    comparable = ~np.isnan(other[0]) & ((scene.ages >= 1) | (column in (VOLUME, RARER_CLASS)))
    return np.where(settled | comparable, values, np.nan), variances, unsteadiness


def _settled(column: int, scene: Scene) -> Mask:
    """The series for which what is still coming cannot change this measure by much."""
    readings, usual = scene.readings, scene.usual.values
    totals = readings.roster.totals
    if column in (PSI, ESTIMATE):
        return np.ones(len(totals), bool)
    if column == VOLUME:  # Events can be late too, but hardly all of an hour's.
        return (readings.values[:, VOLUME] <= 0) & (readings.span.end_ms - readings.span.start_ms >= HOUR)
    coverage: Floats = readings.values[:, COVERAGE]
    # A new version has no older events of its own, by which to tell that its labels are still coming.
    pending: Mask = readings.pending | ((scene.ages < 2) & (coverage < _AS_USUAL * usual[COVERAGE]))
    expected: Floats = np.where(np.isnan(usual[COVERAGE]), 1, usual[COVERAGE])
    if column in (RARER_CLASS, CALIBRATION):  # The few labels that are missing may be all of the rarer class.
        lacking: Mask = pending | (expected - coverage > usual[RARER_CLASS] / usual[VOLUME] / 5)
        return ~lacking.take(totals) & (readings.events > 0)
    return (~pending | ((coverage >= _NEARLY_ALL * expected) & (coverage < 1) & (column != COVERAGE))).take(totals)


def _bars(check: Check, scene: Scene, baselines: Floats) -> Floats:
    """The worst value that does not matter yet."""
    kind, column, sign = check
    limits = scene.limits_of(check.limited_as)
    if kind.against == "floor":
        return limits
    if not scene.knows_week:  # Any change may be a night or a weekend, which move volume and recall the most.
        limits = np.maximum(limits, _NEARLY_ALL) if column < RATES.stop else 2 * limits if column >= RECALL else limits
    if column in (VOLUME, RARER_CLASS, COVERAGE):
        return baselines * (1 - limits)
    if column == CALIBRATION:  # A move toward 1 is no fault.
        bars: Floats = (np.minimum if sign > 0 else np.maximum)(baselines, 1) * (1 - limits) ** sign
        return bars
    return baselines - sign * limits


def _critical(is_segment: Mask, judged: Mask) -> Floats:
    """How many standard errors are beyond chance, given how many totals and how many segments are judged."""
    segments = np.count_nonzero(judged & is_segment)
    counts = segments, np.count_nonzero(judged) - segments
    return np.where(is_segment, *(-NormalDist().inv_cdf(_CHANCE / max(int(count), 1)) for count in counts))
