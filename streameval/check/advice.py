"""What the user should look at before running the monitor, the most pressing first."""

from collections.abc import Iterator

import numpy as np

from streameval.check.findings import Findings
from streameval.check.guesses import LABEL, MODEL, SCORE, TIME
from streameval.check.trial import Trial
from streameval.check.wording import as_flags, counted, percent, short, span
from streameval.core.batch import NEGATIVE, POSITIVE
from streameval.errors import suggestion
from streameval.units import MINUTE, format_duration

_ENOUGH = 20  # Events of a class, to compare its scores with the other's.
_CLOCK_TOLERANCE_MS = MINUTE


def of(found: Findings) -> list[str]:
    trial = found.trial
    return [*_format(found), *_fields(found), *_classes(trial), *_unmapped(found), *_ahead(trial), *_lateness(trial)]


def _format(found: Findings) -> Iterator[str]:
    config, formats = found.trial.config, found.survey.formats
    if "needs_registry" in found.trial.rejects:
        yield "The payloads carry a schema ID. Add --schema-registry URL, or give their schema with --schema FILE."
    elif 2 * formats["unreadable"] > found.survey.records and "malformed" in found.trial.rejects:
        yield (
            "Most payloads do not fit --schema. It must be the very schema that wrote them."
            if config.schema
            else "Most payloads are not JSON. If they are Avro or Protobuf, give their schema with --schema FILE."
        )


def _fields(found: Findings) -> Iterator[str]:
    trial, fields = found.trial, found.survey.fields
    if all(name.startswith("header:") for name in fields):
        return
    mapping, guessed = trial.mapping, {guess.option for guess in found.guesses}
    for part, field in ((SCORE, mapping.score), (LABEL, mapping.label)):
        # The other of two probabilities is no alternative.
        rivals = [name for name in found.unmapped(part) if name != field.text.replace("[1]", "[0]")]
        others = " or ".join(as_flags(part, [name]) for name in rivals[:3])
        if part in guessed and others:
            yield f"If the {part} is not {short(field.text)}, try {others}."
        elif not any(trial.texts(field)) and (len(trial.batch) or trial.rejected):
            yield f"No {part} was found: `{short(field.text)}` is missing or empty in every event. " + (
                f"Try {others}." if others else f"Name its field with --{part}."
            )
            if part == LABEL:
                yield "If labels come later or on another topic, `streameval join` attaches them."
    for name, option in found.uses.items():
        absent = name not in fields and option in trial.config.given and option not in (SCORE, LABEL)
        if absent and "[" not in name:
            hint = short(suggestion(name, fields), 80) or "."
            yield f"--{option} names {short(name)}, which is not a single value in any record{hint}"
    if trial.left_out and not len(trial.batch) and not trial.rejected:
        yield "--where leaves out every event. Its values must match exactly, letter case included."


def _classes(trial: Trial) -> Iterator[str]:
    if "unknown_label" in trial.rejects:
        yield "Say what the unknown labels mean with --positive, --negative or --unlabelled; each can be repeated."
    positives, negatives = (trial.batch.scores[trial.batch.classes == class_] for class_ in (POSITIVE, NEGATIVE))
    if bool(len(positives)) != bool(len(negatives)):
        lacking = "negatives" if len(positives) else "positives"
        yield f"The sample has no {lacking}, and AUC needs both classes. If they are rare, raise --sample."
    elif min(len(positives), len(negatives)) >= _ENOUGH and (positives < np.median(negatives)).mean() > 0.7:
        yield "Positives score lower than negatives. Check --positive, and whose probability the score is (--score-of)."
    if len(trial.batch) >= _ENOUGH and len(np.unique(trial.batch.scores)) <= 2:
        yield "The score has at most two values, so it may be a decision. AUC needs the model's raw score."


def _unmapped(found: Findings) -> Iterator[str]:
    for name in found.unmapped(MODEL)[:4]:
        values = counted(len(found.survey.fields[name].counts), "value")
        by = as_flags("by", [*kept_by(found), name])
        yield f"{short(name)} looks like a model or version ({values}). To keep their results apart: {by}"
    if not any(found.trial.texts(found.trial.mapping.time)):
        for name in found.unmapped(TIME)[:2]:
            yield f"{short(name)} looks like a time. To use it rather than Kafka's: {as_flags('time', [name])}"


def kept_by(found: Findings) -> list[str]:
    """Giving --by drops its default, which must then be named too."""
    config = found.trial.config
    return [text for text in config.by if text and ("by" in config.given or text in found.survey.fields)]


def _ahead(trial: Trial) -> Iterator[str]:
    """A producer usually stamps the event and the record by one clock, so only ours can show that it is ahead."""
    if (times_ms := trial.batch.times_ms) is None:
        return
    ahead_ms = times_ms - np.fmin(trial.written_ms, trial.now_ms)
    if len(ahead_ms := ahead_ms[ahead_ms > _CLOCK_TOLERANCE_MS]) > 0.01 * len(times_ms):
        yield (
            f"{percent(len(ahead_ms), len(times_ms))} of events are stamped in the future, up to "
            f"{span(ahead_ms.max())} ahead. They enter no window but `all` until their time comes. "
            "Check the producer's clock and time zone, and this machine's clock."
        )


def _lateness(trial: Trial) -> Iterator[str]:
    config, times_ms = trial.config, trial.batch.times_ms
    if times_ms is None or not (known := ~np.isnan(trial.written_ms)).any() or not any(config.window):
        return
    shortest = min(filter(None, config.window))
    late_ms = (trial.written_ms - times_ms)[known]
    if (missed := int((late_ms > shortest + config.delay).sum())) > 0.1 * len(late_ms):
        minutes = int(np.quantile(late_ms, 0.95) / MINUTE) + 1
        delay = format_duration(MINUTE * (minutes if minutes < 120 else -(-minutes // 60) * 60))
        yield (
            f"{percent(missed, len(late_ms))} of events reach Kafka too late for the {format_duration(shortest)} "
            f"window. If that is usual, set --delay {delay}; for past periods, use `streameval replay`."
        )
    elif (idle_ms := trial.now_ms - trial.written_ms[known].max()) > shortest + config.delay:
        yield f"The newest record is {span(idle_ms)} old, so short windows are empty; see `streameval replay`."
