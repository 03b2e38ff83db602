"""Where a value is in a record, and which is which.

A field is a path into the payload (`a.b[1]`, `items[*].score`, `["odd.key"]`), or one of `header:NAME`, `kafka:topic`,
`kafka:key`, `kafka:key.PATH` and `value:TEXT`.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from streameval.config.settings import UNWEIGHTED, FieldMapping
from streameval.config.values import named_score
from streameval.core.batch import MODEL
from streameval.core.windows.series import spelt
from streameval.errors import UsageError
from streameval.events.columns import text_of

EACH = None  # The step [*]: every element of an array is an event of its own.
Step = str | int | None
# An event has a score and a label. Each of the join's two inputs has only one of them.
RecordKind = Literal["event", "prediction", "label"]

_HEADER, _KAFKA, _VALUE = PREFIXES = ("header:", "kafka:", "value:")
_STEP = re.compile(r"""(?:^|(?<=.)\.)([^.\[\]]+)|\[(\d{1,4})\]|\[(\*)\]|\["([^"]+)"\]|\['([^']+)'\]""")
_MOST_STEPS = 32
_MOST_SCORES = 100
_CLASS = "{class}"


class Field(NamedTuple):
    text: str

    @property
    def header(self) -> str | None:
        return self.text.removeprefix(_HEADER) if self.text.startswith(_HEADER) else None

    @property
    def constant(self) -> str | None:
        return self.text.removeprefix(_VALUE) if self.text.startswith(_VALUE) else None

    @property
    def within_key(self) -> Field | None:
        """The path of `kafka:key.PATH`."""
        inside = self.text.startswith((f"{KEY.text}.", f"{KEY.text}["))
        return Field(self.text.removeprefix(KEY.text).removeprefix(".")) if inside else None

    @property
    def in_payload(self) -> bool:
        return not self.text.startswith(PREFIXES)

    @property
    def steps(self) -> tuple[Step, ...]:
        """Parsed only for nested records: to a table, any text can be the name of a column."""
        found = _STEP.findall(self.text)
        # The decoder cannot match a key that JSON has to escape.
        escaped = any(re.search(r'[\\"\x00-\x1f]', part) for step in found for part in step)
        if not 0 < len(found) <= _MOST_STEPS or escaped or _STEP.sub("", self.text):
            raise ValueError(f"{self.text!r} is not a field; write one like a.b[1], items[*].score or header:NAME")
        return tuple(
            int(index) if index else EACH if each else key or quoted or single
            for key, index, each, quoted, single in found
        )


TOPIC, KEY = Field("kafka:topic"), Field("kafka:key")
NO_TIME = Field(_VALUE)  # For `--time ''`: on a topic, every event then has Kafka's time.
REPLACED_LABEL = Field("streameval.replaced_label")  # See join_fields.py.
PARSED_TIME = Field("")  # Holds a file's times once they are read, since their own column may also serve as text.


def path_text(steps: Iterable[Step], text: str = "") -> str:
    """The field that has these steps, after those of `text`."""
    for step in steps:
        if not isinstance(step, str):
            text += f"[{'*' if step is EACH else step}]"
        elif re.fullmatch(r"[^.\[\]]+", step) and (text or not step.startswith(PREFIXES)):
            text += f".{step}" if text else step
        else:
            text += f"['{step}']" if '"' in step else f'["{step}"]'
    return text


def named(text: str) -> tuple[str, Field]:
    """`NAME=FIELD`, or a field that is its own name. A constant has none."""
    if text.startswith(_VALUE):
        return "", Field(text)
    name, equals, field = text.partition("=")
    return (name, Field(field)) if equals else (re.sub(f"^({_HEADER}|{_KAFKA})", "", text), Field(text))


@dataclass(frozen=True)
class MappedFields:
    kind: RecordKind
    scores: list[Field]
    models: tuple[str, ...]  # The names of the scores, unless there is just one and it has none.
    targets: tuple[str, ...]
    whole: frozenset[Field]  # With several classes, the fields that may hold an array or a map.
    predicted: Field | None
    label: Field
    time: Field
    time_required: bool  # The default time field may be absent.
    weight: Field | None
    by: dict[str, Field]
    segments: dict[str, Field]
    where: dict[Field, set[str]]

    @classmethod
    def of(cls, mapping: FieldMapping, kind: RecordKind = "event") -> MappedFields:
        where: dict[Field, set[str]] = {}
        for field, value in mapping.where:
            where.setdefault(Field(field), set()).update(_spellings(spelt(value)))
        scores, by = _scores_by_name(mapping.score), _by_name("--by", mapping.by)
        models = tuple(filter(None, scores))
        if models and by.pop(MODEL, None) is not None and mapping.by_required:
            raise UsageError(
                f"the names of the scores are the values of {MODEL}, so --by cannot have that name too; "
                f"give it another, as in --by family={MODEL}"
            )
        _check_combination(mapping, scores, by)
        targets = mapping.targets
        whole = [Field(mapping.label)]
        whole += [] if kind == "label" else [field for field in scores.values() if _CLASS not in field.text]
        return cls(
            kind=kind,
            scores=[each for field in scores.values() for each in _for_each_class(field, targets)],
            models=models,
            targets=targets,
            whole=frozenset([*whole, REPLACED_LABEL] if targets else ()),
            predicted=Field(mapping.predicted) if mapping.predicted and kind != "label" else None,
            label=Field(mapping.label),
            time=NO_TIME if mapping.time == "" else Field(mapping.time or "timestamp"),
            time_required=bool(mapping.time),
            weight=Field(mapping.weight) if mapping.weight and mapping.weight != UNWEIGHTED else None,
            by=by,
            segments=_by_name("--segment", mapping.segment),
            where=where,
        )

    @property
    def score(self) -> Field:
        """The first, to stand for them all."""
        return self.scores[0]

    @property
    def model_fields(self) -> list[str]:
        """The names of all that identifies a model."""
        return sorted([*self.by, MODEL] if self.models else self.by)

    @property
    def numbers(self) -> list[Field]:
        if self.kind == "label":  # Its time is Kafka's, unless a field is named.
            return [self.time] if self.time_required else []
        return [*self.scores, *{self.time} - {NO_TIME}, *filter(None, [self.weight])]

    @property
    def texts(self) -> list[Field]:
        label = [] if self.kind == "prediction" else [self.label]
        return [*label, *filter(None, [self.predicted]), *self.by.values(), *self.segments.values(), *self.where]

    @property
    def only_segments(self) -> set[Field]:
        return set(self.segments.values()) - {*self.numbers, self.label, self.predicted, *self.by.values(), *self.where}


def _spellings(value: str) -> set[str]:
    """The number 2.0 in an event reads as 2, and pandas writes 2 into a CSV as 2.0 once its column has a gap."""
    if re.fullmatch(r"-?\d+\.\d+", value):
        return {value, text_of(float(value))}
    return {value, f"{value}.0"} if re.fullmatch(r"0|-?[1-9]\d*", value) else {value}


def _scores_by_name(texts: tuple[str, ...]) -> dict[str, Field]:
    """A single score needs no name."""
    found = [(name, Field(field)) for name, field in map(named_score, texts)]
    if len(found) == 1 and found[0][1].text == texts[0]:
        return {"": found[0][1]}
    if len(dict(found)) < len(found) or not 0 < len(found) <= _MOST_SCORES or not all(f.text for _, f in found):
        raise UsageError(f"--score: give 1 to {_MOST_SCORES} fields, each with a name of its own; write NAME=FIELD")
    return dict(sorted(found))


def _for_each_class(field: Field, targets: Sequence[str]) -> list[Field]:
    return [Field(field.text.replace(_CLASS, target)) for target in targets] if _CLASS in field.text else [field]


def _check_combination(mapping: FieldMapping, scores: dict[str, Field], by: dict[str, Field]) -> None:
    if (mapping.score_of == "predicted") != bool(mapping.predicted):
        raise UsageError("--score-of predicted and --predicted FIELD go together; give both")
    if mapping.predicted and len(scores) > 1:
        raise UsageError("--predicted holds one model's class; give one --score")
    if mapping.positive_when == "low" and mapping.score_of != "positive":
        raise UsageError("--positive-when low and --score-of each turn the scores round; give one of them")
    if not mapping.classes:
        if any(_CLASS in field.text for field in scores.values()):
            raise UsageError(f"--score has {_CLASS} in it; name the classes with --classes")
    elif mapping.positive or mapping.score_of != "positive" or mapping.positive_when == "low":
        raise UsageError(
            "with --classes, each class in turn is positive and has its own score; "
            "leave out --positive, --score-of and --positive-when"
        )
    elif taken := {"target", "predicted"} & {name.lower().strip("_") for name in by}:
        raise UsageError(f"with --classes, results have a {min(taken)} of their own; rename the --by field: NAME=FIELD")


def _by_name(option: str, texts: tuple[str, ...]) -> dict[str, Field]:
    """Sorted, so that the order of the options is no part of a series' identity. `--by ''` means none."""
    found = sorted(map(named, filter(None, texts)))
    if len(dict(found)) < len(found) or not all(name for name, _ in found):
        raise UsageError(f"{option}: each field needs a name of its own; write NAME=FIELD")
    return dict(found)


class Node:
    """A place in an event, and the mapped fields at or under it."""

    def __init__(self, children: Iterable[tuple[Step, Node]] = ()) -> None:
        self.children = dict(children)
        self.fields: list[Field] = []  # Several, if one path is spelled in several ways.
        self.is_text = False  # Otherwise its value is a number or a time.
        self.is_segment = False
        self.is_whole = False  # Its value may also be an array or a map, of which all is wanted.
        self.required = False  # A value of the wrong type here costs the event.
        self.tells_null = False  # If a payload lacks it, a field at or under it reads as LEFT_OUT rather than as null.

    def __bool__(self) -> bool:
        return bool(self.children or self.fields)

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children.values():
            yield from child.walk()

    def all_fields(self) -> list[Field]:
        return [field for node in self.walk() for field in node.fields]

    def has_room_for(self, steps: tuple[Step, ...]) -> bool:
        """A place holds a single value, an object or an array, but only one of them."""
        if not steps:
            return not self.children
        if self.fields or any(type(step) is not type(steps[0]) for step in self.children):
            return False
        return steps[0] not in self.children or self.children[steps[0]].has_room_for(steps[1:])

    # A schema gives all the elements of an array one type, so these look through arrays.

    @property
    def keys(self) -> set[str]:
        return {key for key, _ in self._members()}

    def under(self, key: str | None) -> Node:
        """What is mapped under a key. None stands for any key."""
        found = [child for its_key, child in self._members() if key in (None, its_key)]
        if any(child._holds_whole() for child in found):
            return EVERYTHING
        return Node(enumerate(found)) if len(found) > 1 else found[0] if found else NOTHING

    def _holds_whole(self) -> bool:
        elements = (child for step, child in self.children.items() if not isinstance(step, str))
        return self.is_whole or any(child._holds_whole() for child in elements)

    def _members(self) -> Iterator[tuple[str, Node]]:
        for step, child in self.children.items():
            yield from [(step, child)] if isinstance(step, str) else child._members()


class _Everything(Node):
    def __bool__(self) -> bool:
        return True

    def under(self, key: str | None) -> Node:
        return self


NOTHING, EVERYTHING = Node(), _Everything()


class FieldTree:
    """The mapped fields as one tree of their paths. Every decoder follows it, and skips whatever lies off it."""

    def __init__(
        self,
        numbers: Sequence[Field],
        texts: Sequence[Field],
        optional: Iterable[Field] = (),
        segments: Iterable[Field] = (),
        whole: Collection[Field] = (),
        tells_null: Field | None = None,
    ) -> None:
        """`optional` fields are those that the user did not ask for, so they never cost an event or a mapping.

        One that holds the wrong type is missing, and one that clashes with another field is left out. `segments`
        may hold anything too. The first of `numbers` is the score.
        """
        paths, optional, segments = _paths_of([*numbers, *texts]), set(optional), set(segments)
        self.is_positional = is_positional(paths)
        self.scores_are_spread = not numbers or EACH in paths.get(numbers[0], ())
        self.root = Node()
        self.root.required = True
        for field, steps in sorted(paths.items(), key=lambda item: item[0] in optional):
            if steps.count(EACH) > 1:
                raise UsageError(f"{field.text} has more than one [*]; a record can hold one level of batch")
            if field in optional and not self.root.has_room_for(steps):
                continue
            node = self.root
            for step in steps:
                node = node.children.setdefault(step, Node())
                node.required |= field not in optional and field not in segments
                node.tells_null |= field == tells_null
            node.fields.append(field)
            node.is_text, node.is_segment = node.fields[0] in texts, field in segments
            node.is_whole |= field in whole
        for node in self.root.walk():
            if node.children and (node.fields or len(set(map(type, node.children))) > 1):
                names = ", ".join(field.text for field in node.all_fields())
                raise UsageError(f"the fields {names} cannot all be in one record")


def _paths_of(fields: Iterable[Field]) -> dict[Field, tuple[Step, ...]]:
    """Within one event. An array of events is a batch whether or not the mapping says so."""
    try:
        paths = {field: field.steps for field in fields if field.in_payload}
    except ValueError as error:
        raise UsageError(str(error)) from None
    return {field: steps[1:] if steps[0] is EACH and steps[1:] else steps for field, steps in paths.items()}


def is_positional(fields: Iterable[Field]) -> bool:
    """Whether an event with these fields is an array, not an object."""
    return any(not isinstance(steps[0], str) for steps in _paths_of(fields).values())
