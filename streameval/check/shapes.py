"""The shapes that logs come in. Each step recognises one, tries the mapping for it, and keeps that if it holds up."""

import re
from collections import Counter
from itertools import permutations, product

import numpy as np

from streameval.check import change_events, guesses, several
from streameval.check.guesses import LABEL, SCORE, Guess
from streameval.check.trial import Trial
from streameval.check.wording import as_flags, percent, short
from streameval.core.batch import NO_LABEL
from streameval.events import notation
from streameval.events.labels import canonical
from streameval.outputs.doubts import lead, looks_like_confidence

_POSITIVE_NAMES, _NEGATIVE_NAMES = {"1", "yes", "positive"}, {"0", "no", "negative"}
_WAITING = re.compile(r"\b(unknown|unspecified|unlabell?ed|pending|none)\b")
_YEAR_2000_MS = 946_684_800_000
_ENOUGH = 20  # Events of a class, for a perfect AUC to be suspect.


def recognised(trial: Trial) -> Trial:
    """Each step may rest on those before it."""
    for step in (change_events.recognised, _fields, _time_format, several.classes):
        trial = step(trial)
    if trial.dry_run.fields.targets:
        return trial
    for step in (_predicted_class, _label_values, _own_decision, several.scores, _direction, _absent_negatives):
        trial = step(trial)
    return _threshold(trial)


def _fields(trial: Trial) -> Trial:
    of_classes = {name for name in trial.survey.fields if several.is_of_many_classes(name, trial.survey)}
    trial = trial.without_candidates(of_classes)
    found = guesses.for_fields(trial.given.as_given, trial.survey, trial.candidates)
    return (found and trial.trying(*found)) or trial


def _time_format(trial: Trial) -> Trial:
    dry_run = trial.dry_run
    if len(dry_run.rejects.get("bad_time", ())) < len(dry_run.records) / 10 or not trial.is_open("time_format"):
        return trial
    fitting = {}
    for style in (notation.DAYS, notation.EXCEL, notation.DAY_FIRST, notation.MONTH_FIRST):
        tried = trial.trying(Guess("time_format", [style], "the only format in which the times are recent"))
        if tried and not tried.dry_run.rejects.keys() & {"bad_time", "future_time"}:
            times_ms = tried.dry_run.batch.times_ms
            if times_ms is not None and times_ms.min(initial=_YEAR_2000_MS) >= _YEAR_2000_MS:
                fitting[style] = tried
    if len(fitting) == 1:
        return fitting.popitem()[1]
    formats = " or ".join(as_flags("time_format", [style]) for style in fitting) or "--time-format"
    return trial.asking(
        f"How is {short(dry_run.fields.time.text)} written? Say so with {formats}, or use Kafka's time with --time ''.",
        time=[""],
    )


def _predicted_class(trial: Trial) -> Trial:
    """The score is the confidence in a class that another field names, as Hugging Face and PyCaret write it."""
    if not trial.is_open("score_of", "predicted", "positive_when"):
        return trial
    ways = [
        (f"{path}[0].label", [Guess(SCORE, [f"{path}[0].score"], "one of two classes, each listed with its score")])
        for path, array in trial.survey.class_arrays.items()
        if array.is_named and len(array.classes) == 2
    ]
    if _is_confidence(trial):
        ways += [(name, []) for name in guesses.decisions(trial.survey)]
    for predicted, score in ways:
        why = "the score is the confidence in the class that another field names"
        turned = [*score, Guess("score_of", ["predicted"], why), Guess("predicted", [predicted], "that field")]
        if trial.dry_run.fields.label.text == predicted:
            if not (truth := _other_label(trial)):
                continue
            turned.append(truth)
        if not (tried := trial.trying(*turned)):
            continue
        tried = _label_values(tried)
        sweep = tried.dry_run.sweep
        is_better = lead(sweep) > 0 and not sweep.roc_auc <= trial.dry_run.sweep.roc_auc
        if score or (tried.dry_run.reads_most and is_better):
            return tried
    if _is_confidence(trial):
        return trial.asking(
            "Is the score the confidence in the predicted class? None is under 0.5. If so, the results are wrong until "
            "--predicted names the field with that class, and --label the one with the true class.",
            score_of=["predicted"],
            predicted=guesses.decisions(trial.survey)[:1] or ["FIELD"],
        )
    return trial


def _is_confidence(trial: Trial) -> bool:
    seen = trial.survey.fields.get(trial.dry_run.fields.score.text)
    if seen is None or seen.numbers is None or trial.dry_run.config.score_of != "positive":
        return False
    return looks_like_confidence(seen.numbers.min(), seen.numbers.max(), len(seen.counts))


def _other_label(trial: Trial) -> Guess | None:
    label = trial.dry_run.fields.label.text
    others = (name for name, merit in trial.candidates[LABEL].items() if merit >= 2 and name != label)
    return next((Guess(LABEL, [name], f"`{short(label)}` is the model's own decision") for name in others), None)


def _label_values(trial: Trial) -> Trial:
    """For two values that mean nothing by default. Each is tried as the positive one."""
    dry_run, fields = trial.dry_run, trial.dry_run.fields
    unknown = dry_run.rejects.keys() & {"unknown_label", "unknown_prediction"}
    if not unknown or trial.has_guessed("positive") or not trial.is_open("positive", "negative", "unlabelled"):
        return trial
    counts = Counter(text for text in dry_run.texts(fields.label) if text.isprintable())
    waiting = [label for label in counts if _WAITING.search(guesses.words(label))]
    if waiting:
        trial = trial.trying(Guess("unlabelled", waiting, "it reads like no answer")) or trial
    labels = {label for label in counts if trial.dry_run.rules.labels.classes([label])[0] != NO_LABEL}
    predicted = set(filter(None, dry_run.texts(fields.predicted))) if fields.predicted else set()
    pairs = [sorted(values) for values in (labels, predicted - labels) if values]
    if trial.dry_run.reads_most or {len(pair) for pair in pairs} != {2}:
        return trial
    better = []
    for choice in product(*map(permutations, pairs)):
        positive, negative = map(list, zip(*choice, strict=True))
        if _POSITIVE_NAMES & set(map(canonical, negative)) or _NEGATIVE_NAMES & set(map(canonical, positive)):
            continue  # These keep their usual meaning, whatever the scores.
        is_named = "positive" in map(canonical, positive)
        why = "by its name" if is_named else "of the two labels, it has the higher scores"
        if predicted and not is_named:  # Either class would have the higher scores.
            why = "the rarer label; the AUC is the same for either, but precision and recall are not"
        tried = trial.trying(Guess("positive", positive, why), Guess("negative", negative, "the other label"))
        if tried and (is_named or (lead(tried.dry_run.sweep) > 0 and not _is_confidence(trial))):
            better.append((counts[positive[0]], tried))
    if better:
        return min(better, key=lambda each: each[0])[1]
    rarer, other = sorted(pairs[0], key=counts.__getitem__)
    return trial.asking(
        f"Is {short(rarer)} the positive label, or {short(other)}? The scores do not show it.",
        positive=[rarer],
        negative=[other],
    )


def _own_decision(trial: Trial) -> Trial:
    """A label that a threshold on the score gives exactly is more likely made from the score than true."""
    sweep = trial.dry_run.sweep
    if sweep.roc_auc != 1:
        return trial
    if (truth := _other_label(trial)) and (tried := trial.trying(truth)):
        tried = _label_values(tried)
        if tried.dry_run.reads_most and tried.dry_run.sweep.roc_auc < 1:
            return tried
    if min(sweep.positives, sweep.negatives) < _ENOUGH:
        return trial
    return trial.asking(
        f"Is {short(trial.dry_run.fields.label.text)} the truth, or the model's own decision? The score gives it "
        "without one mistake. If the truth comes later, `streameval join` attaches it."
    )


def _direction(trial: Trial) -> Trial:
    sweep, score = trial.dry_run.sweep, trial.dry_run.fields.score.text
    if lead(sweep) >= 0 or not trial.is_open("score_of", "positive_when") or len(trial.dry_run.fields.scores) > 1:
        return trial
    if not sweep.holds_probabilities:
        why = "positives score clearly lower, as with credit scores"
        return trial.trying(Guess("positive_when", ["low"], why)) or trial
    # In an array the second class is the positive by custom, so there the model may truly be inverted.
    if trial.has_guessed(SCORE) and not score.endswith("]"):
        for name in several.complements(score, trial):
            if tried := trial.trying(Guess(SCORE, [name], "of two classes' probabilities, it is higher for positives")):
                return tried
    if trial.dry_run.fields.predicted or _is_confidence(trial):
        return trial
    return trial.asking(
        f"Is {short(score)} the probability of the negative class? Positives score lower than negatives, with an AUC "
        f"of {sweep.roc_auc:.3f}. Otherwise --positive is wrong, or the model is.",
        score_of=["negative"],
    )


def _absent_negatives(trial: Trial) -> Trial:
    sweep = trial.dry_run.sweep
    if sweep.negatives or not sweep.positives or not sweep.unlabelled_events or not trial.is_open("negative"):
        return trial
    share = percent(sweep.unlabelled_events, sweep.unlabelled_events + sweep.positives)
    return trial.asking(
        f"Does a missing label mean negative, or is it still to come? Every label is positive, and {share} of events "
        "have none, so there is no AUC. Only if the producer leaves out a false, as Protobuf's JSON does, "
        "add --negative null.",
        negative=["null"],
    )


def _threshold(trial: Trial) -> Trial:
    scores = trial.dry_run.scores()[trial.dry_run.fields.score]
    if not len(scores) or scores.min() <= 1 or not trial.is_open("threshold"):
        return trial
    return trial.asking(
        "At which score does your system act? The default --threshold of 0.5 is under every score.",
        threshold=[f"{np.quantile(scores, 0.5, method='lower'):g}"],
    )
