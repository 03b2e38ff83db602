"""Events with several scores: one for each class, or one for each model."""

import re
from collections.abc import Iterator

import numpy as np

from streameval.check import guesses
from streameval.check.guesses import LABEL, SCORE, Guess
from streameval.check.survey import Survey
from streameval.check.trial import Trial
from streameval.check.wording import as_flags, short
from streameval.core.arrays import Floats
from streameval.events.columns import numbers, text_of

_MOST_MODELS = 4


def is_of_many_classes(name: str, survey: Survey) -> bool:
    """Whether the field is one class's part of an array, which by itself would pass for a score or a label."""
    arrays = survey.class_arrays.items()
    return any(name.startswith(f"{path}[") for path, array in arrays if array.is_named or len(array.classes) > 2)


def classes(trial: Trial) -> Trial:
    survey = trial.survey
    arrays = {path: array for path, array in survey.class_arrays.items() if len(array.classes) > 2}
    if not trial.is_open("classes", "positive", "predicted"):
        return trial
    labels = trial.given.as_given(LABEL) or [*guesses.truths(survey), LABEL]
    for label in dict.fromkeys(name.removesuffix("[*]") for name in labels):
        truth = [] if label == LABEL else [Guess(LABEL, [label], "its values are those classes")]
        for score, names, why in _class_scores(survey, label):
            found = [Guess("classes", [",".join(names)], why), Guess(SCORE, [score], "it has a score for each class")]
            if (tried := trial.trying(*found, *truth)) and tried.dry_run.reads_most:
                return tried
    for path, array in arrays.items() if not len(trial.dry_run.batch) else ():
        return trial.asking(
            f"Which class does each of the {len(array.classes)} scores in {short(path)} belong to? "
            "List them in order with --classes.",
            classes=[",".join(array.classes)],
            score=[path],
        )
    return trial


def _class_scores(survey: Survey, label: str) -> Iterator[tuple[str, list[str], str]]:
    """A field for --score, the classes, and why."""
    seen = survey.fields.get(label) or survey.fields.get(f"{label}[*]")
    values = sorted(filter(None, seen.counts)) if seen else []
    for path, array in survey.class_arrays.items():
        if len(array.classes) <= 2:
            continue
        if array.is_named or set(values) <= set(array.classes):
            yield path, array.classes, "as the scores name them" if array.is_named else "the scores' positions"
        elif order := _order_of(survey, label, values, [f"{path}[{index}]" for index in array.classes]):
            yield path, order, "each is at the position where its own events score highest"
    probabilities = [name for name, each in survey.fields.items() if each.is_probability and name != label]
    for name in probabilities if len(values) > 2 else ():
        for found in re.finditer(re.escape(values[0]), name, re.IGNORECASE):
            before, after = name[: found.start()], name[found.end() :]
            matches = (re.fullmatch(rf"{re.escape(before)}([^.\[]+){re.escape(after)}", n) for n in probabilities)
            names = [match[1] for match in matches if match] if before or after else values
            if set(map(str.casefold, values)) <= set(map(str.casefold, names)):
                yield f"{before}{{class}}{after}", names, "each label has a field named after it"


def _order_of(survey: Survey, label: str, values: list[str], positions: list[str]) -> list[str] | None:
    """None unless each label has a position of its own."""
    if len(values) != len(positions) or label not in survey.fields:
        return None
    labels = np.array(list(map(text_of, survey.column(label))))
    scores = np.nan_to_num(np.column_stack([_numbers(survey, name) for name in positions]), posinf=0)
    gains = np.array([scores[labels == value].sum(axis=0) / max((labels == value).sum(), 1) for value in values])
    best = (gains - gains.mean(axis=0)).argmax(axis=0).tolist()
    return [values[index] for index in best] if len(set(best)) == len(values) else None


def scores(trial: Trial) -> Trial:
    """A champion and its shadows."""
    survey, fields = trial.survey, trial.dry_run.fields
    if not trial.is_open(SCORE, "score_of", "positive_when") or fields.predicted:
        return trial
    merits = {name: m for name, m in trial.candidates[SCORE].items() if survey.fields[name].is_probability}
    likely = [name for name, merit in merits.items() if merit >= 2]
    models = [name for name in likely or merits if not complements(name, trial) or name == fields.score.text]
    if not 1 < len(models) <= _MOST_MODELS or (likely and fields.score.text not in models):
        return trial
    # One that ranks the wrong way round, or lies in another batch, is a score of something else.
    alone = {name: trial.trying(Guess(SCORE, [name], "")) for name in models}
    models = [name for name, tried in alone.items() if tried and not tried.dry_run.sweep.roc_auc < 0.5]
    if len(models) < 2 or len({name.partition("[*]")[0] for name in models if "[*]" in name}) > 1:
        return trial
    texts = [name if re.fullmatch(r"[\w .-]+", name) else f"score{n + 1}={name}" for n, name in enumerate(models)]
    if SCORE in models:  # The default reads well, so it stays.
        others = ", ".join(short(name) for name in models if name != SCORE)
        return trial.asking(f"Is {others} another model's score? To compare: {as_flags(SCORE, texts)}", score=texts)
    found = [Guess(SCORE, texts, "several probabilities, each taken as a model of its own")]
    if "model" in survey.fields:  # The scores' names would take its place, and merge its models.
        found.append(Guess("by", ["family=model"], "the scores' names are the values of `model`"))
    if not (tried := trial.trying(*found)):
        return trial
    return _asking_if_scores(tried, models) if not likely else tried


def _asking_if_scores(trial: Trial, models: list[str]) -> Trial:
    return trial.asking(f"Are {' and '.join(map(short, models))} all scores? A feature from 0 to 1 looks the same.")


def complements(name: str, trial: Trial) -> list[str]:
    """The fields that add up to 1 with this one."""
    survey, found = trial.survey, []
    own = _numbers(survey, name)
    for other in list(trial.candidates[SCORE])[: 4 * _MOST_MODELS]:
        theirs = _numbers(survey, other)
        both = np.isfinite(own) & np.isfinite(theirs)
        if other != name and both.any() and np.allclose(own[both].clip(0, 1), 1 - theirs[both].clip(0, 1), atol=0.02):
            found.append(other)
    return found


def _numbers(survey: Survey, name: str) -> Floats:
    return numbers(survey.column(name))
