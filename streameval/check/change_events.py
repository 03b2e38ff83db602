"""Change data capture. A row comes again with each update, so a monitor alone would count it again: it needs a join."""

import re
from dataclasses import replace

from streameval.check.dry_run import DryRun
from streameval.check.guesses import LABEL, SCORE, Guess, words
from streameval.check.survey import Survey
from streameval.check.trial import Trial
from streameval.check.wording import as_flags
from streameval.config.options import MAPPING, names_in
from streameval.events.columns import text_of
from streameval.events.fields import KEY

_ROW = re.compile(r"((?:payload\.)?)after\.")
_FLATTENED = {"__op": ("c", "r", "u", "d"), "__deleted": ("false", "true")}  # Debezium's marks, and their values.


def recognised(trial: Trial) -> Trial:
    survey = trial.survey
    if (row := _row_prefix(survey)) is None:
        return trial
    trial = trial.without_candidates({name for name in survey.fields if not name.startswith(row)})
    if not (id_ := _id_of(survey, row)):
        return trial.asking(
            "Which field is the row's key? These are change events, so without a join each update counts again.",
            label_topic=list(trial.given.topic),
            id=[f"{row}FIELD"],
        )
    if not trial.candidates[SCORE] and trial.is_open(SCORE):
        label = trial.given.as_given(LABEL) or list(trial.candidates[LABEL])[:1] or [f"{row}FIELD"]
        options = {"label_topic": list(trial.given.topic), "label_id": [id_], "label": label}
        return trial.asking(
            "Are these the labels of another topic's predictions? They are change events with no score. If so: "
            f"streameval join --topic PREDICTIONS --id FIELD {' '.join(as_flags(*each) for each in options.items())}"
        )
    ids = list(map(text_of, survey.column(id_)))
    last = dict(zip(ids, trial.dry_run.records, strict=True))
    latest = [record for key, record in last.items() if key]
    trial = replace(trial, dry_run=DryRun(trial.given, latest, trial.dry_run.now_ms))
    why = "change events: a join makes each row count once, with its last label, as below"
    found = [Guess("label_topic", list(trial.given.topic), why), Guess("id", [id_], "the row's key")]
    if not row:  # A join must be told which records of a shared topic are which.
        mark = max(_FLATTENED.keys() & survey.fields.keys())
        every = [f"{mark}={value}" for value in _FLATTENED[mark]]
        why = "every row is both a prediction and its label"
        found += [Guess(option, every, why) for option in ("where", "label_where") if trial.is_open(option)]
    return trial.trying(*found) or trial


def join_command(trial: Trial) -> str | None:
    """For running the join apart from the monitor."""
    if not trial.has_guessed("label_topic"):
        return None
    config, topic = trial.dry_run.config, trial.given.topic[0]
    names = ["brokers", "topic", "label_topic", "id", "label_where", *names_in(MAPPING)]
    options = {name: texts for name in names if (texts := config.as_given(name))}
    options |= {"group": [config.group or f"streameval-{topic}"], "output_topic": [f"{topic}-joined"]}
    return f"streameval join {' '.join(as_flags(*each) for each in options.items())}"


def _row_prefix(survey: Survey) -> str | None:
    """Where a change event has the row as it now is."""
    for name in survey.fields:
        if (found := _ROW.match(name)) and any(other.startswith((f"{found[1]}op", f"{found[1]}before"))
                                               for other in survey.fields):  # fmt: skip
            return found[0]
    return "" if _FLATTENED.keys() & survey.fields.keys() else None


def _id_of(survey: Survey, row: str) -> str | None:
    """The field that the Kafka key has, or else the one that is named like a key."""
    columns = [name.removeprefix(row) for name in survey.fields if name.startswith(row) and "[" not in name]
    in_key = {name.rpartition(".")[2] for name in survey.fields if name.startswith(f"{KEY.text}.") and "[" not in name}
    named = [name for name in columns if words(name).split()[-1:] in (["id"], ["uuid"]) and KEY.text not in name]
    for found in ([name for name in columns if name in in_key], [name for name in named if words(name) == "id"], named):
        if found:
            return row + found[0] if len(found) == 1 else None
    return None
