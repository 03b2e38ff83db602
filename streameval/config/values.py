"""Readers that turn an option's text into its value. Each raises ValueError saying what it expects."""

import math
import operator
import re
import zoneinfo
from collections.abc import Callable
from datetime import UTC, datetime, tzinfo
from pathlib import Path
from typing import NamedTuple

from streameval import units
from streameval.clock import now_ms
from streameval.core.findings.kinds import DEFAULT_LIMITS, Limit
from streameval.core.windows.series import spelt
from streameval.errors import suggestion

COMPARISONS = {
    "<=": operator.le, ">=": operator.ge, "==": operator.eq, "!=": operator.ne, "<": operator.lt, ">": operator.gt,
}  # fmt: skip


class Condition(NamedTuple):
    metric: str
    comparison: str
    limit: float

    def __str__(self) -> str:
        return f"{self.metric}{self.comparison}{repr(self.limit).removesuffix('.0')}"


class Threshold(NamedTuple):
    value: float
    model: tuple[tuple[str, str], ...] = ()  # Applies only to models with these fields, if there are any.


def number(low: float = -math.inf, high: float = math.inf, *, above: bool = False) -> Callable[[str], float]:
    def read(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            raise ValueError(f"{text!r} is not a number") from None
        if not math.isfinite(value):
            raise ValueError(f"{text} is not a finite number")
        if not low <= value <= high or (above and value == low):
            ceiling = f" and at most {high:g}" if high < math.inf else ""
            raise ValueError(f"{text} must be {'above' if above else 'at least'} {low:g}{ceiling}")
        return value + 0.0  # One spelling for zero.

    return read


def whole(low: int, high: int) -> Callable[[str], int]:
    def read(text: str) -> int:
        if not (text.isdecimal() and low <= int(text) <= high):
            raise ValueError(f"{text!r} must be a whole number from {low} to {high}")
        return int(text)

    return read


def share(text: str) -> float:
    """0.05 or 5%."""
    return number(0, 100)(text[:-1]) / 100 if text.endswith("%") else number(0, 1)(text)


def duration(least_ms: int = 0) -> Callable[[str], int]:
    def read(text: str) -> int:
        ms = units.parse_duration(text)
        if not least_ms <= ms <= 36_500 * units.DAY:
            raise ValueError(f"{text} must be at least {units.format_duration(least_ms)} and under 100 years")
        return ms

    return read


def window(text: str) -> int:
    """0 stands for `all`, which is always there."""
    return 0 if text == "all" else duration(units.SECOND)(text)


def interval(text: str) -> units.Interval:
    try:
        return text.lower() if text.lower() in units.CALENDAR_MS else duration(units.SECOND)(text)
    except ValueError as error:
        raise ValueError(f"{error}, or day, week or month") from None


def time_zone(text: str) -> tzinfo:
    if text.upper() in ("UTC", "Z"):
        return UTC
    try:
        if text.startswith(("+", "-")):
            return datetime.strptime(text, "%z").tzinfo or UTC
        return zoneinfo.ZoneInfo(text)
    except KeyError, ValueError, OSError:
        hint = suggestion(text, zoneinfo.available_timezones()) or "; write one like Europe/Berlin or +05:30"
        raise ValueError(f"{text!r} is not a time zone{hint}") from None


def instant(text: str, zone: tzinfo = UTC) -> int:
    return units.parse_instant(text, now_ms(), zone)


def condition(text: str) -> Condition:
    if not (found := re.fullmatch(rf"\s*(\w+)\s*({'|'.join(COMPARISONS)})(.+)", text)):
        raise ValueError(
            f"{text!r} is not a condition; write a metric, one of {' '.join(COMPARISONS)} and a number, "
            "in quotes for the shell: 'roc_auc<0.8'"
        )
    return Condition(found[1], found[2], number()(found[3]))


def start(text: str) -> str | int:
    try:
        return text if text in ("earliest", "latest") else instant(text)
    except ValueError as error:
        raise ValueError(f"{error}, or earliest or latest") from None


def choice(*known: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        if text.lower() not in known:
            raise ValueError(f"{text!r} is not one of {', '.join(known)}{suggestion(text, known)}")
        return text.lower()

    return read


def switch(text: str) -> bool:
    return choice("true", "false", "yes", "no", "1", "0")(text) in ("true", "yes", "1")


def named_score(text: str) -> tuple[str, str]:
    """NAME=FIELD, or a field that is its own name, as the columns `P(y=1)` and `prob_class=1` are."""
    found = re.match(r"([\w .-]+)=(?!\d+$)", text)
    return (found[1], text[found.end() :]) if found else (text, text)


def pair(text: str) -> tuple[str, str]:
    """The text is left out of the message: it may be a secret."""
    name, equals, value = text.partition("=")
    if not (name.strip() and equals):
        raise ValueError("write it as NAME=VALUE")
    return name.strip(), value


def model_field(text: str) -> tuple[str, str]:
    name, value = pair(text)
    return name, spelt(value)


def secret(text: str) -> str:
    """The secret itself, or file:PATH."""
    if not text.startswith("file:"):
        return text
    try:
        return Path(text.removeprefix("file:")).read_text().rstrip("\r\n")
    except (OSError, UnicodeDecodeError) as error:
        # Not the path: a secret may have been given in its place.
        raise ValueError(f"its file cannot be read ({getattr(error, 'strerror', 'it is not text')})") from None


def threshold(text: str) -> Threshold:
    model, _, value = text.rpartition(":")
    return Threshold(number()(value), tuple(map(model_field, model.split("&"))) if model else ())


def limit(text: str) -> Limit:
    model, _, own = text.rpartition(":")
    kind, value = pair(own)
    kind = choice(*DEFAULT_LIMITS)(kind)
    read = number(0) if kind == "score_drift" else share
    fields = tuple(map(model_field, model.split("&"))) if model else ()
    return Limit(kind, None if value.strip().lower() == "off" else read(value), fields)


def class_names(text: str) -> str:
    from streameval.core.histogram.keys import MOST_TARGETS  # It loads numpy, which --help does without.

    names = [name.strip() for name in text.split(",")]
    if not 2 <= len(names) <= MOST_TARGETS:
        raise ValueError(f"give 2 to {MOST_TARGETS} names with commas between them, not {len(names)}")
    if not all(name and name.isprintable() and len(name) <= 200 for name in names):
        raise ValueError("each class needs a name of 1 to 200 printable characters")
    return ",".join(names)


def kafka_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", text):
        raise ValueError(f"{text!r} is not a Kafka name; use letters, digits, '.', '_' and '-'")
    return text


def page_url(text: str) -> str:
    """It goes into a template and into every notification, so it has no stray braces and no password."""
    if not re.fullmatch(r"https?://(?!/)([\w.~%:/\[\]-]|{\w+})+", text, re.ASCII):
        raise ValueError("write an address like https://{job}.example.com/streameval, with no user, ? or #")
    return text


def address(text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not (port.isdecimal() and int(port) < 65_536):
        raise ValueError(f"{text!r} is not an address; write one like 127.0.0.1:9841")
    return host.strip("[]") or ("0.0.0.0" if colon else "127.0.0.1"), int(port)
