"""Choosing series by their labels, for `query --match` and the parameters of /api/results."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from streameval.config.settings import Results
from streameval.core.windows.panes import View
from streameval.core.windows.series import Series, spelt
from streameval.errors import UsageError, suggestion
from streameval.events.fields import MappedFields
from streameval.outputs.hints import model_names
from streameval.outputs.prometheus.gauges import label_name

_OF_SEGMENTS = ("segment", "value")


def matches(pattern: str, text: str) -> bool:
    """`*` stands for any text. Each part is sought once, so no pattern can take long."""
    first, *others = pattern.split("*")
    if not others:
        return text == first
    *middle, last = others
    expression = "".join([re.escape(first), *(f"(?>.*?{re.escape(part)})" for part in middle), ".*", re.escape(last)])
    return bool(re.fullmatch(expression, text, re.DOTALL))


class SeriesFilter:
    """Names are those of the gauges' labels. Values of one name are alternatives, and a total has an empty segment."""

    def __init__(self, pairs: Iterable[tuple[str, str]], results: Results, *, only_totals: bool = False) -> None:
        mapped = MappedFields.of(results.mapping)
        fields = mapped.model_fields
        names = {name: field for field in fields for name in (field, label_name(field))}
        self._champion = dict(results.champion)
        self._of_model: dict[str, list[str]] = defaultdict(list)
        self._of_segment: dict[str, list[str]] = defaultdict(list)
        for name, text in pairs:
            pattern = spelt(text)
            if name in _OF_SEGMENTS:
                self._of_segment[name].append(pattern)
            elif name in names:
                self._of_model[names[name]].append(pattern)
            elif name in mapped.segments:
                raise UsageError(f"{name} is a segment; choose its value with both segment={name} and value={text}")
            else:
                known = [*dict.fromkeys(map(label_name, fields)), *_OF_SEGMENTS]
                hint = suggestion(name, known) or f"; series are chosen by {', '.join(known)}"
                raise UsageError(f"nothing is named {name!r}{hint}")
        if only_totals and not self._has_segment(Series()):
            raise UsageError("mistakes are kept for models, not for segments; for one segment, use `replay --where`")

    @property
    def shown(self) -> Callable[[Series], bool] | None:
        """None if nothing is left out."""
        return self._shows if self._of_model or self._of_segment else None

    def _shows(self, series: Series) -> bool:
        return self._has_model(series) and self._has_segment(series)

    def needs(self, series: Series) -> bool:
        """Those that are shown, and all that they are compared with. The totals decide which those are."""
        if not self._champion:
            return self._shows(series)
        compared = self._has_model(series) or series.matches(self._champion)
        return compared and (not series.segment or self._has_segment(series))

    def narrowed(self, view: View) -> View:
        own, recent = (
            {s: h for s, h in (each or {}).items() if self.needs(s)} for each in (view.histograms, view.recent)
        )
        return view._replace(histograms=own, recent=None if view.recent is None else recent)

    def require_match(self, stored: Collection[Series]) -> None:
        """A filter that selects nothing may be a typo."""
        if self.shown and not any(map(self._shows, stored)):
            given = ", ".join(f"{n}={v}" for n, each in (self._of_model | self._of_segment).items() for v in each)
            segments = ", ".join(sorted({series.segment for series in stored} - {""})) or "none"
            models = model_names(stored) or "none"
            raise UsageError(f"no series matches {given}; the models are: {models}; the segments are: {segments}")

    def _has_model(self, series: Series) -> bool:
        fields = dict(series.model)
        return all(any(matches(p, fields.get(name, "")) for p in each) for name, each in self._of_model.items())

    def _has_segment(self, series: Series) -> bool:
        return all(any(matches(p, getattr(series, name)) for p in each) for name, each in self._of_segment.items())
