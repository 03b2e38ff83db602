"""Options that match nothing among the counted series. Most are typos, which would otherwise pass in silence."""

from collections.abc import Collection, Iterator

from streameval.config import Config
from streameval.config.settings import Results
from streameval.core.metrics.rows import Plan
from streameval.core.windows.series import MISSING, Model, Series
from streameval.errors import UsageError
from streameval.events.fields import MappedFields
from streameval.outputs.terminal import model_name, printable

_MOST_LISTED = 20


def model_names(series: Collection[Series]) -> str:
    names = sorted({model_name(each.model) or "(no name)" for each in series})
    return "; ".join(names[:_MOST_LISTED]) + ("; ..." if names[_MOST_LISTED:] else "")


def require_champion(asked: Config, series: Collection[Series]) -> None:
    """For results that are final. In a running monitor, the champion's events may yet come."""
    if series and (hint := _no_group("--champion", asked.champion, series)):
        raise UsageError(hint)


def _no_group(option: str, fields: Model, series: Collection[Series]) -> str | None:
    if any(each.matches(dict(fields)) for each in series):
        return None
    return f"{option} {'&'.join(map('='.join, fields))} matches no group; there are: {model_names(series)}"


def unmatched(results: Results, plan: Plan, series: Collection[Series]) -> Iterator[str]:
    if not series:
        return
    mapping = MappedFields.of(results.mapping)
    for option, fields in {("--champion", results.champion), *(("--threshold", t.model) for t in results.threshold)}:
        if hint := _no_group(option, fields, series):
            yield hint
    if results.champion and all(each.matches(dict(results.champion)) for each in series):
        yield "every group so far is the --champion, so nothing is compared"
    found = {name for each in series for name, _ in each.model}
    for name in mapping.by.keys() - found if results.mapping.by_required else ():
        yield f"no event so far has the --by field {mapping.by[name].text}"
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
