"""The inspection, for a person to read. Only mapped fields and the likes of a model or a label show their text."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from streameval.check import advice, change_events
from streameval.check.dry_run import DryRun
from streameval.check.guesses import LABEL, MODEL, SCORE, TIME
from streameval.check.inspection import Inspection
from streameval.check.survey import FieldValues
from streameval.check.wording import as_flags, commonest, counted, percent, rough_duration, short
from streameval.config.options import flag
from streameval.core.batch import CLASS_NAMES, NEGATIVE, NO_LABEL, POSITIVE
from streameval.core.metrics import uncertainty
from streameval.events.labels import UNKNOWN
from streameval.events.reasons import REASONS
from streameval.outputs.terminal import aligned
from streameval.planning import schedule
from streameval.units import MINUTE

_MOST_ROWS, _MOST_LABELS, _WIDTH = 30, 8, 110


def lines(found: Inspection, risks: Iterable[str] = ()) -> Iterator[str]:
    """`risks` are what the topics' settings put at risk."""
    dry_run, sample = found.dry_run, found.sample
    topics = ", ".join(dry_run.config.topic)
    if not sample.records:
        yield f"{topics} holds no committed records yet, so there is nothing to check."
        yield from _notes("Worth a look", risks)
        return
    partitions = counted(sample.partitions, "partition")
    yield f"The latest {counted(len(sample.records), 'record')} of {topics}, from {partitions}"
    formats = found.trial.survey.formats.most_common(_MOST_ROWS)
    yield from _section("Format", _table((short(name, 100), f"{count:,}") for name, count in formats))
    yield from _section("Fields", _fields(found))
    if found.trial.guesses:
        yield from _section("Rejected with the options as given", _rejects(found.as_given))
        guesses = _table((as_flags(guess.option, guess.texts), guess.why) for guess in found.trial.guesses)
        yield from _section("Guessed, and used from here on; please check", guesses)
    if len(dry_run.batch) or any(dry_run.texts(dry_run.fields.score)):
        yield from _section("How events read", _table(_roles(dry_run)))
    yield from _section("Labels", _labels(dry_run))
    yield from _section("Windows", _windows(dry_run))
    yield from _section("Rejected", _rejects(dry_run))
    yield from _notes("Worth a look", [*risks, *advice.of(found)])
    yield from _notes("The sample cannot tell", (question.text for question in found.trial.questions))
    if command := change_events.join_command(found.trial):
        yield from _section("With the file below, run has a join of its own. To run that apart", [command])
    yield ""
    yield _verdict(dry_run, bool(found.trial.guesses))
    if found.trial.questions:
        yield "Answer the questions above before you rely on the results."


def _notes(title: str, notes: Iterable[str]) -> list[str]:
    wrapped = (
        textwrap.wrap(n, _WIDTH, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False) for n in notes
    )
    return _section(title, (line for note in wrapped for line in note))


def _section(title: str, body: Iterable[str]) -> list[str]:
    indented = [f"  {line}" for line in body]
    return ["", title, *indented] if indented else []


def _table(rows: Iterable[tuple[str, ...]]) -> list[str]:
    """Every column is to the left."""
    columns = {" " * n: list(cells) for n, cells in enumerate(zip(*rows, strict=True))}
    return list(aligned(columns, len(columns)))[1:] if columns else []


def _fields(found: Inspection) -> Iterator[str]:
    fields, uses = found.trial.survey.fields, found.uses
    notes = {
        name: f"{role}?" for role in (TIME, MODEL, LABEL, SCORE) for name, merit in found.trial.candidates[role].items()
        if merit >= 2
    } | {name: flag(option) for name, option in uses.items()}  # fmt: skip
    shown = set(sorted(fields, key=lambda name: (name not in uses, name not in notes))[:_MOST_ROWS])
    rows = [
        (short(name, 60), percent(seen.records, found.trial.survey.records), seen.kind, _values(seen, name in notes),
         notes.get(name, ""))
        for name, seen in fields.items() if name in shown
    ]  # fmt: skip
    yield from _table([("field", "set in", "type", "values", "use"), *rows] if rows else [])
    if len(fields) > len(shown):
        yield f"and {counted(len(fields) - len(shown), 'other field')}"


def _values(seen: FieldValues, may_show: bool) -> str:
    if not seen.values:
        return ""
    if seen.is_time and may_show:
        return "ISO 8601 times" if seen.numbers is None else "epoch times"
    if may_show and len(seen.counts) <= 4:
        return short(", ".join(sorted(seen.counts)))
    if seen.numbers is not None and (may_show or seen.kind == "number"):
        return f"{seen.numbers.min():.3g} to {seen.numbers.max():.3g}"
    return f"{len(seen.counts):,} distinct"


def _roles(dry_run: DryRun) -> Iterator[tuple[str, str, str]]:
    mapped, batch = dry_run.fields, dry_run.batch
    for field, scores in dry_run.scores().items():
        read = "no valid events"
        if len(scores):
            low, median, high = np.quantile(scores, [0, 0.5, 1], method="lower")
            read = f"{low:.4g} to {high:.4g}, median {median:.4g}"
            read += "" if low >= 0 and high <= 1 else "; not probabilities, so no log loss, Brier score or calibration"
        yield "score", ("1 - " if dry_run.config.score_of == "negative" else "") + short(field.text), read
    positives, negatives = (int((batch.classes == class_).sum()) for class_ in (POSITIVE, NEGATIVE))
    labelled = positives + negatives
    rest = f"{len(mapped.targets)} classes" if mapped.targets else f"base rate {percent(positives, labelled)}"
    read = f"{percent(labelled, len(batch))} labelled, {rest}"
    yield "label", short(mapped.label.text), read if labelled else "no labels"
    if not mapped.targets and (sweep := dry_run.sweep).pairs:
        margin = uncertainty.margin(uncertainty.auc_stderr(sweep), uncertainty.auc_error_bound(sweep))
        read = f"{sweep.roc_auc:.3f}" + ("" if np.isnan(margin) else f" ± {margin:.3f}") + " on this sample"
        is_pooled = any(len(set(column.values)) > 1 for column in batch.by.values())
        yield "AUC", short(mapped.score.text), read + (", all models together" if is_pooled else "")
    if batch.times_ms is not None and len(batch):
        own = dry_run.texts(mapped.time)
        newest, median, oldest = np.quantile(dry_run.now_ms - batch.times_ms, [0, 0.5, 1])
        if newest < -MINUTE:
            read = f"{_age(newest)} to {_age(oldest)}" if _age(newest) != _age(oldest) else _age(newest)
        elif rough_duration(newest) != rough_duration(oldest):
            read = f"{rough_duration(newest)} to {rough_duration(oldest)} old, median {rough_duration(median)}"
        else:
            read = _age(newest)
        if any(own) and not all(own) and not mapped.time_required:
            read += f"; Kafka's time stands in for {percent(own.count(''), len(own))}"
        yield "time", short(mapped.time.text) if any(own) else "(Kafka's)", read
    if mapped.weight and batch.weights is not None and len(batch):
        yield "weight", short(mapped.weight.text), f"{batch.weights.min():.4g} to {batch.weights.max():.4g}"
    for option, fields in (("by", mapped.by), ("segment", mapped.segments)):
        for field in fields.values():
            counts = Counter(dry_run.texts(field))
            is_the_model = option == "by" and len(fields) == 1
            nowhere = "in no event, so all count as one model" if is_the_model else "in no event"
            yield option, short(field.text), commonest(counts) if any(counts) else nowhere
    for field in mapped.where:
        yield "where", short(field.text), f"leaves out {counted(dry_run.left_out, 'event')}"


def _age(ms: float) -> str:
    return f"{rough_duration(-ms)} ahead" if ms < -MINUTE else f"{rough_duration(ms)} old"


def _labels(dry_run: DryRun) -> Iterator[str]:
    counts = Counter(dry_run.texts(dry_run.fields.label))
    if any(counts):
        values = [value for value, _ in counts.most_common(_MOST_LABELS)]
        classes = dry_run.rules.labels.classes(values)
        meanings = ("no class", "a class", CLASS_NAMES[NO_LABEL]) if dry_run.fields.targets else CLASS_NAMES
        yield from _table(
            (short(value) or "(missing)", "not known: rejected" if class_ == UNKNOWN else meanings[class_],
             f"{counts[value]:,} ({percent(counts[value], counts.total())})")
            for value, class_ in zip(values, classes, strict=True)
        )  # fmt: skip
        if len(counts) > _MOST_LABELS:
            yield f"and {counted(len(counts) - _MOST_LABELS, 'other value')}"


def _windows(dry_run: DryRun) -> list[str]:
    if (times_ms := dry_run.batch.times_ms) is None or not len(times_ms):
        return []
    inside = {
        name: int(((times_ms >= window.start_ms) & (times_ms < window.end_ms)).sum())
        for name, window in schedule(dry_run.config.results).windows(dry_run.now_ms).items()
    }
    return _table((name, f"holds {percent(n, len(times_ms))} of these events now") for name, n in inside.items())


def _rejects(dry_run: DryRun) -> Iterator[str]:
    for reason, positions in sorted(dry_run.rejects.items(), key=lambda item: -len(item[1])):
        one = dry_run.records[positions[0]]
        yield f"{len(positions):,} as {reason}: {REASONS[reason]}"
        yield f"  such as {one.topic()} partition {one.partition()} offset {one.offset()}"


def _verdict(dry_run: DryRun, guessed: bool) -> str:
    events, how = len(dry_run.batch), "With those guesses, " if guessed else ""
    if not events:
        return "No event would be counted yet. Mend the above, and check again."
    rest = f", and {dry_run.rejected:,} rejected" if dry_run.rejected else ", and none rejected"
    return f"{how}{counted(events, 'event')} would be counted{rest}."
