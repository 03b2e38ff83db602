"""What to tell the user about results: options that match no series, mostly typos, and counts that are not exact."""

import logging
from collections.abc import Collection, Iterable, Iterator

from streameval.config.settings import Results
from streameval.core.batch import MODEL
from streameval.core.metrics.rows import Plan, Row
from streameval.core.windows.series import MISSING, Model, Series
from streameval.errors import UsageError
from streameval.events.fields import MappedFields
from streameval.outputs.terminal import model_name, printable

log = logging.getLogger(__name__)

_MOST_LISTED = 20


def model_names(series: Collection[Series]) -> str:
    names = sorted({model_name(each.model) or "(no name)" for each in series})
    return "; ".join(names[:_MOST_LISTED]) + ("; ..." if names[_MOST_LISTED:] else "")


def require_champion(champion: Model, series: Collection[Series]) -> None:
    """For results that are final. In a running monitor, the champion's events may yet come."""
    if series and (hint := _no_model("--champion", champion, series)):
        raise UsageError(hint)


def _no_model(option: str, fields: Model, series: Collection[Series]) -> str | None:
    if any(each.matches(dict(fields)) for each in series):
        return None
    return f"{option} {'&'.join(map('='.join, fields))} matches no model; there are: {model_names(series)}"


def unmatched(results: Results, plan: Plan, series: Collection[Series]) -> Iterator[str]:
    if not series:
        return
    mapping = MappedFields.of(results.mapping)
    for option, fields in {("--champion", results.champion), *(("--threshold", t.model) for t in results.threshold)}:
        if hint := _no_model(option, fields, series):
            yield hint
    if results.champion and all(each.matches(dict(results.champion)) for each in series):
        yield "every model so far is the --champion, so nothing is compared"
    found = {name for each in series for name, _ in each.model}
    for name in mapping.by.keys() - found if results.mapping.by_required else ():
        yield f"no event so far has the --by field {mapping.by[name].text}"
    for name in mapping.models:
        if not any(each.matches({MODEL: name}) for each in series):
            yield f"no event so far has the --score {name}"
    for name, field in mapping.segments.items():
        if {each.value for each in series if each.segment == name} == {MISSING}:
            yield f"no event so far has the --segment field {field.text}"
    if isinstance(saved := plan.reference, dict):
        lacking = sorted(each for each in series if plan.past_of(each, saved) is None)
        if lacking:
            first = lacking[0]
            name = printable(f"{first.segment}={first.value}") if first.segment else model_names([first])
            yield (
                f"--reference lacks {len(lacking):,} of {len(series):,} series, such as {name}, so they show no drift; "
                "save it with the same --by and --segment, and with their values spelt alike"
            )


def warn_of_unresolved(rows: Iterable[Row]) -> None:
    for threshold in sorted({at["threshold"] or 0 for row in rows for at in row.thresholds if at["unresolved_events"]}):
        log.warning(
            "counts at %r are not exact: it is off the grid, and was not configured when some events were counted; "
            "unresolved_events bounds the error",
            threshold,
        )
