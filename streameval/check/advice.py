"""What the user should look at before running the monitor, the most pressing first."""

import re
from collections.abc import Iterator

import numpy as np

from streameval.check.dry_run import DryRun
from streameval.check.guesses import LABEL, MODEL, SCORE, TIME, is_named_like_a_score
from streameval.check.inspection import Inspection
from streameval.check.survey import APICURIO, GLUE
from streameval.check.wording import as_flags, counted, percent, rough_duration, short
from streameval.errors import suggestion
from streameval.events.fields import Field
from streameval.outputs import doubts
from streameval.units import MINUTE, format_duration

_ENOUGH = 20  # Events, to judge their scores by.
_BASE64 = re.compile(r"(?:[\w+/]{4}){0,5}[\w+/]{2}[\w+/=]{2}")
_CLOCK_TOLERANCE_MS = MINUTE


def of(found: Inspection) -> list[str]:
    dry_run = found.dry_run
    return [
        *_format(found),
        *_fields(found),
        *_base64(found),
        *_classes(dry_run),
        *([] if found.trial.questions else doubts.about(dry_run.histograms(), dry_run.config.mapping)),
        *_unmapped(found),
        *_ahead(dry_run),
        *_lateness(dry_run),
    ]


def _format(found: Inspection) -> Iterator[str]:
    config, formats = found.dry_run.config, found.trial.survey.formats
    if formats[GLUE]:
        yield (
            f"The payloads are in {GLUE}, which streameval cannot read. Write them with Confluent's serializers, or "
            "with no prefix and give --schema FILE."
        )
    elif formats[APICURIO]:
        yield (
            f"The records have {APICURIO}, which streameval cannot look up. Give their Avro schema with --schema FILE, "
            "or have the producer use Confluent's framing."
        )
    elif "needs_registry" in found.dry_run.rejects:
        yield "The payloads carry a schema ID. Add --schema-registry URL, or give their schema with --schema FILE."
    elif 2 * formats["unreadable"] > found.trial.survey.records and "malformed" in found.dry_run.rejects:
        yield (
            "Most payloads do not fit --schema. It must be the very schema that wrote them."
            if config.schema
            else "Most payloads are not JSON. If they are Avro or Protobuf, give their schema with --schema FILE."
        )


def _fields(found: Inspection) -> Iterator[str]:
    dry_run, fields = found.dry_run, found.trial.survey.fields
    if not any(Field(name).in_payload for name in fields):
        return
    mapped, guessed = dry_run.fields, {guess.option for guess in found.trial.guesses}
    for role, field in ((SCORE, mapped.score), (LABEL, mapped.label)):
        # The other of two probabilities is no alternative.
        unused = [name for name in found.unmapped(role) if name != field.text.replace("[1]", "[0]")]
        others = " or ".join(as_flags(role, [name]) for name in unused[:3])
        if role in guessed and others and not mapped.targets:
            yield f"If the {role} is not {short(field.text)}, try {others}."
        elif role == SCORE and len(dry_run.batch):
            continue
        elif not any(dry_run.texts(field)) and (len(dry_run.batch) or dry_run.rejected):
            yield f"No {role} was found: `{short(field.text)}` is missing or empty in every event. " + (
                f"Try {others}." if others else f"Name its field with --{role}."
            )
            if role == LABEL:
                yield "If labels come later or on another topic, `streameval join` attaches them."
    for name, option in found.uses.items():
        absent = name not in fields and dry_run.config.as_given(option) is not None and option not in (SCORE, LABEL)
        if absent and "[" not in name and not name.startswith(("kafka:", "value:")):
            hint = short(suggestion(name, fields), 80) or "."
            yield f"--{option} names {short(name)}, which is not a single value in any record{hint}"
    if dry_run.left_out and not len(dry_run.batch) and not dry_run.rejected:
        yield "--where leaves out every event. Its values must match exactly, letter case included."


def _base64(found: Inspection) -> Iterator[str]:
    for name, seen in found.trial.survey.fields.items() if not len(found.dry_run.batch) else ():
        if (
            is_named_like_a_score(name)
            and seen.values
            and all(map(_BASE64.fullmatch, seen.counts))
            and seen.numbers is None
        ):
            yield (
                f"{short(name)} looks like a decimal in base64, as Debezium writes one by default. "
                "Set the connector's decimal.handling.mode to double or string."
            )


def _classes(dry_run: DryRun) -> Iterator[str]:
    if "unknown_label" in dry_run.rejects:
        yield "Say what the unknown labels mean with --positive, --negative or --unlabelled; each can be repeated."
    if dry_run.fields.targets:
        return
    sweep = dry_run.sweep
    if bool(sweep.positives) != bool(sweep.negatives):
        lacking = "negatives" if sweep.positives else "positives"
        yield f"The sample has no {lacking}, and AUC needs both classes. If they are rare, raise --sample."
    if len(dry_run.batch) >= _ENOUGH and len(np.unique(dry_run.batch.scores)) <= 2:
        yield "The score has at most two values, so it may be a decision. AUC needs the model's raw score."


def _unmapped(found: Inspection) -> Iterator[str]:
    for name in found.unmapped(MODEL)[:4]:
        values = counted(len(found.trial.survey.fields[name].counts), "value")
        by = as_flags("by", [*kept_by(found), name])
        yield f"{short(name)} looks like a model or version ({values}). To keep their results apart: {by}"
    if not any(found.dry_run.texts(found.dry_run.fields.time)):
        for name in found.unmapped(TIME)[:2]:
            yield f"{short(name)} looks like a time. To use it rather than Kafka's: {as_flags('time', [name])}"


def kept_by(found: Inspection) -> list[str]:
    """Giving --by drops its default, which must then be named too."""
    config = found.dry_run.config
    return [text for text in config.by if text and (config.mapping.by_required or text in found.trial.survey.fields)]


def _ahead(dry_run: DryRun) -> Iterator[str]:
    """A producer usually stamps the event and the record by one clock, so only ours can show that it is ahead."""
    if (times_ms := dry_run.batch.times_ms) is None:
        return
    ahead_ms = times_ms - np.fmin(dry_run.written_ms, dry_run.now_ms)
    if len(ahead_ms := ahead_ms[ahead_ms > _CLOCK_TOLERANCE_MS]) > 0.01 * len(times_ms):
        yield (
            f"{percent(len(ahead_ms), len(times_ms))} of events are stamped in the future, up to "
            f"{rough_duration(ahead_ms.max())} ahead. They enter no window but `all` until their time comes. "
            "Check the producer's clock and time zone, and this machine's clock."
        )


def _lateness(dry_run: DryRun) -> Iterator[str]:
    config, times_ms = dry_run.config, dry_run.batch.times_ms
    if times_ms is None or not (known := ~np.isnan(dry_run.written_ms)).any() or not any(config.window):
        return
    shortest = min(filter(None, config.window))
    late_ms = (dry_run.written_ms - times_ms)[known]
    if (missed := int((late_ms > shortest + config.delay).sum())) > 0.1 * len(late_ms):
        minutes = int(np.quantile(late_ms, 0.95) / MINUTE) + 1
        delay = format_duration(MINUTE * (minutes if minutes < 120 else -(-minutes // 60) * 60))
        yield (
            f"{percent(missed, len(late_ms))} of events reach Kafka too late for the {format_duration(shortest)} "
            f"window. If that is usual, set --delay {delay}; for past periods, use `streameval replay`."
        )
    elif (idle_ms := dry_run.now_ms - dry_run.written_ms[known].max()) > shortest + config.delay:
        age = rough_duration(idle_ms)
        yield f"The newest record is {age} old, so short windows are empty; see `streameval replay`."
