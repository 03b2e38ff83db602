"""Which fields look like a score, a label, a model or a time. A guess never overrides an option that was given."""

import re
from collections.abc import Callable
from typing import NamedTuple

from streameval.check.survey import FieldValues, Survey
from streameval.core.histogram.keys import MOST_TARGETS
from streameval.errors import UsageError
from streameval.events.fields import Field, FieldTree
from streameval.events.labels import canonical

SCORE, LABEL, MODEL, TIME = "score", "label", "model or version", "time"

_SCORE_WORDS = re.compile(r"\b(scores?|prob\w*|confidence|risk|logits?|likelihood|propensity|p)\b")
_OUTPUT_WORDS = re.compile(r"\b(pred\w*|outputs?|decision|hat|flagged|response)\b")
_INPUT_WORDS = re.compile(r"\b(features?|inputs?|instances|threshold|cutoff|weight|latency|rate)\b")
_LABEL_WORDS = re.compile(r"\b(labels?|target|truth|actuals?|outcome|y|observed|verdict)\b")
_OUTCOME_WORDS = re.compile(r"\b(class|fraud\w*|click(ed)?|conver\w+|churn\w*|default(ed)?|chargeback|spam)\b")
_MODEL_WORDS = re.compile(r"\b(model\w*|version|variant|experiment|deployment|revision|inferenceservice\w*)\b")
_TIME_WORDS = re.compile(r"\b(\w*time\w*|ts|at|date|created)\b")
_MOST_CLASSES, _MOST_MODELS = 6, 50


class Guess(NamedTuple):
    option: str
    texts: list[str]
    why: str


def words(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)).lower()


def candidates(survey: Survey) -> dict[str, dict[str, float]]:
    """For each role, the fields that could play it and how likely each is, best first. From 2 up, a field is likely."""
    usable, found = _usable(survey), {}
    for role, merit in ((SCORE, _as_score), (LABEL, _as_label), (MODEL, _as_model), (TIME, _as_time)):
        merits = {name: merit(name, seen) for name, seen in usable.items()}
        common = {
            name: m + usable[name].records / survey.records / 2
            for name, m in merits.items()
            if m > 0 and is_field(name)
        }
        found[role] = dict(sorted(common.items(), key=lambda item: -item[1]))
    return found


def truths(survey: Survey) -> list[str]:
    """The fields that are named like a label, however many classes they have."""
    named = {name: _as_label(name, seen, MOST_TARGETS) for name, seen in _usable(survey).items()}
    return sorted((name for name, merit in named.items() if merit >= 2), key=lambda name: -named[name])


def decisions(survey: Survey) -> list[str]:
    """The fields that may hold the one of two classes that a model chose, the likeliest first."""
    last_words = {n: words(n.rpartition(".")[2]) for n, seen in _usable(survey).items() if len(seen.counts) == 2}
    found = [name for name, text in last_words.items() if _OUTPUT_WORDS.search(text)]
    return found + [name for name, text in last_words.items() if text in ("label", "class")]


def _usable(survey: Survey) -> dict[str, FieldValues]:
    return {name: seen for name, seen in survey.fields.items() if seen.values and name.isprintable()}


def is_named_like_a_score(name: str) -> bool:
    return bool(_SCORE_WORDS.search(words(name)))


def is_field(name: str) -> bool:
    """Not every key can be mapped, nor can a batch within a batch."""
    try:
        FieldTree([], [Field(name)])
    except UsageError:
        return False
    return True


def _as_score(name: str, seen: FieldValues) -> float:
    if seen.numbers is None or seen.is_time or not ((seen.numbers % 1).any() or len(seen.counts) > _MOST_CLASSES):
        return 0
    in_name, is_probability = words(name), seen.is_probability
    merit = (2 if is_named_like_a_score(name) else 0) + bool(_OUTPUT_WORDS.search(in_name)) + is_probability
    if not merit:
        return 0
    # Of two classes, the positive is by custom the second, and is usually the rarer.
    second = 1 if name.endswith("[1]") else (1 - seen.numbers.mean()) / 10 if is_probability else 0
    return float(merit + second - (3 if _INPUT_WORDS.search(in_name) else 0))


def _as_label(name: str, seen: FieldValues, most_classes: int = _MOST_CLASSES) -> float:
    in_name = words(name)
    if len(seen.counts) > most_classes or _INPUT_WORDS.search(in_name) or _MODEL_WORDS.search(in_name):
        return 0
    if _OUTPUT_WORDS.search(words(name.rpartition(".")[2])):
        return 0  # The model's own decision would make it look perfect.
    is_binary = set(map(canonical, seen.counts)) <= {"0", "1", "yes", "no", ""}
    named = 3 if _LABEL_WORDS.search(in_name) else 2 if _OUTCOME_WORDS.search(in_name) else 0
    return min(named + is_binary, 1 if _OUTPUT_WORDS.search(in_name) else 4)


def _as_model(name: str, seen: FieldValues) -> float:
    fractional = any(isinstance(value, float) and value % 1 for value in seen.values) and len(seen.counts) > 3
    return 2 if _MODEL_WORDS.search(words(name)) and len(seen.counts) <= _MOST_MODELS and not fractional else 0


def _as_time(name: str, seen: FieldValues) -> float:
    """A large number may be an ID, so it needs a name like a time's."""
    return 2 if seen.is_time and (seen.numbers is None or _TIME_WORDS.search(words(name))) else 0


def for_fields(as_given: Callable[[str], object], survey: Survey, likely: dict[str, dict[str, float]]) -> list[Guess]:
    """For the defaults that find nothing that they can read."""

    def holds_more(name: str) -> bool:
        return any(other.startswith((f"{name}.", f"{name}[")) for other in survey.fields)

    def why(name: str) -> str:
        return f"`{name}` is not a single value" if holds_more(name) else f"no field is named `{name}`"

    guesses = []
    for option in (SCORE, LABEL):
        found = likely[option]
        best = [name for name, merit in found.items() if merit >= 2 or (option == SCORE and len(found) == 1)]
        if best and as_given(option) is None and option not in survey.fields:
            guesses.append(Guess(option, best[:1], why(option)))
    # A default field that holds an object reads as missing.
    if as_given("by") is None and holds_more("model"):
        inside = [name for name in survey.fields if name in likely[MODEL] and name.startswith("model")]
        guesses.append(Guess("by", inside[:2] or [""], why("model")))
    if as_given("time") is None and holds_more("timestamp") and likely[TIME]:
        guesses.append(Guess("time", list(likely[TIME])[:1], why("timestamp")))
    return guesses
