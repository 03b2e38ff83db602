"""What the results cover, in words, for a reader who did not write the command."""

from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import Any, NamedTuple

from streameval.config.settings import UNWEIGHTED, FieldMapping, Results
from streameval.events.reasons import REASONS
from streameval.outputs.page.names import legible
from streameval.units import format_duration, format_instant

_SCORE_OF = {"negative": "the negative class's probability", "predicted": "the confidence in the predicted class"}


class Scope(NamedTuple):
    title: str  # The files or topics.
    results: Results
    from_ms: int | None = None
    to_ms: int | None = None
    rejected: Mapping[str, int] | None = None  # By reason. A live page has them from the monitor's health instead.

    def as_object(self) -> dict[str, Any]:
        facts = {"Input": self.title, **_of_fields(self.results.mapping), "Range": self._range()}
        return {
            "title": legible(self.title),
            "facts": {name: legible(text) for name, text in facts.items() if text},
            "reference": legible(_reference(self.results)),
            "rejected": self.rejected,
            "reasons": REASONS,
        }

    def _range(self) -> str:
        bounds = {"from": self.from_ms, "up to": self.to_ms}
        words = " ".join(f"{word} {format_instant(ms)}" for word, ms in bounds.items() if ms is not None)
        delay = f"; windows wait {format_duration(self.results.delay)} for labels" if self.results.delay else ""
        return (words or "every event counted") + delay


def _of_fields(mapping: FieldMapping) -> dict[str, str]:
    score = [", ".join(mapping.score), _SCORE_OF.get(mapping.score_of)]
    score.append("low scores are positive" if mapping.positive_when == "low" else None)
    weight = [None if mapping.weight == UNWEIGHTED else mapping.weight]
    weight.append(f"negatives × {mapping.negative_weight:g}" if mapping.negative_weight != 1 else None)
    where: dict[str, list[str]] = {}
    for field, value in mapping.where:
        where.setdefault(field, []).append(value)
    return {
        "Score": "; ".join(filter(None, score)),
        "Label": mapping.label,
        **({"Classes": ", ".join(mapping.targets)} if mapping.targets else _classes(mapping)),
        "Unlabelled": _either(mapping.unlabelled),
        "Weight": "; ".join(filter(None, weight)),
        "Time": "Kafka's" if mapping.time == "" else mapping.time or "",
        "Models by": ", ".join(mapping.by) if mapping.by_required else "",
        "Segments by": ", ".join(mapping.segment),
        "Filter": ", and ".join(f"{field} is {_either(values)}" for field, values in where.items()) or "none",
    }


def _classes(mapping: FieldMapping) -> dict[str, str]:
    negative = mapping.negative or (["any other label"] if mapping.positive else ["0", "false", "no"])
    return {"Positive": _either(mapping.positive or ["1", "true", "yes"]), "Negative": _either(negative)}


def _either(values: Iterable[str]) -> str:
    return " or ".join(values)


def _reference(results: Results) -> str:
    if results.reference is None:
        return ""
    if results.reference_window is None:
        return f"the file {PurePath(results.reference).name}"
    length = f"the last {format_duration(results.reference_window)}" if results.reference_window else "all the events"
    return f"{length} of this series, so it follows the traffic and in time absorbs a shift"
