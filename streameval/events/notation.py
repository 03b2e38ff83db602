"""How numbers and times are spelt. That is settled once, by an option or by a file's own values, and never guessed."""

import collections
import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from functools import lru_cache, partial
from typing import Any

import numpy as np

from streameval.core.arrays import Floats, Mask
from streameval.core.batch import Coded
from streameval.errors import UsageError
from streameval.events import times
from streameval.events.columns import INVALID, MISSING, NO_VALUE, Column, coded, numbers, rows_of, text_of
from streameval.units import DAY, epoch_ms

ABSENT = NO_VALUE | {"none"}  # For numbers and times. As a label, "none" may be a class.

_GAPS = " '\u2019\u00a0\u202f"
_PUNCTUATION = {"point": (".", ","), "comma": (",", ".")}  # The decimal mark, and the one between thousands.
_NUMBERS = {
    name: re.compile(
        rf"[-+\u2212]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}{_GAPS}]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][-+]?\d+|\s?%)?"
    )
    for name, (mark, thousands) in _PUNCTUATION.items()
}
_TO_PYTHON = {
    name: str.maketrans({mark: ".", "\u2212": "-", "%": "e-2"} | dict.fromkeys(thousands + _GAPS, ""))
    for name, (mark, thousands) in _PUNCTUATION.items()
}


class Ambiguous(UsageError):
    """These values can be read in two ways, and later ones may settle it. No message means that both ways agree."""


def settle[T](detect: Callable[[T], str | None], samples: Iterable[T], *, is_in_doubt: bool = False) -> str | None:
    """The notation of the first sample; or, if that leaves a doubt, of the first later one that shows any."""
    doubt = Ambiguous() if is_in_doubt else None
    for sample in samples:
        try:
            if (found := detect(sample)) or not doubt:
                return found
        except Ambiguous as ambiguous:
            doubt = doubt if doubt and doubt.args else ambiguous
    if doubt and doubt.args:
        raise doubt
    return None


def decimal_of(cells: Iterable[Any], *, point_is_usual: bool) -> str | None:
    """None if no cell has a mark. `point_is_usual` takes 1.234 at face value, if nothing speaks against that."""
    votes: collections.Counter[str] = collections.Counter()
    unclear = []
    for cell in (cell.strip() for cell in cells if isinstance(cell, str) and ("." in cell or "," in cell)):
        fitting = [name for name, number in _NUMBERS.items() if number.fullmatch(cell)]
        if len(fitting) == 1:
            votes.update(fitting)
        elif fitting:
            unclear.append(cell)
    if votes:
        return votes.most_common(1)[0][0]
    for cell in unclear:
        if "," in cell or not point_is_usual:
            raise Ambiguous(
                f"the number {cell!r} is ambiguous: {number(cell, 'point'):g} or {number(cell, 'comma'):g}; "
                "set --decimal point or --decimal comma"
            )
    return "point" if unclear else None


def number(cell: str | None, decimal: str) -> float:
    text = (cell or "").strip()
    if _NUMBERS[decimal].fullmatch(text):
        try:
            return float(text.translate(_TO_PYTHON[decimal]))
        except ValueError:
            return INVALID
    return MISSING if text.casefold() in ABSENT else INVALID


# A time style is a strptime format, or one of these names.
_NAMED = PLAIN, EPOCH, DAYS, EXCEL, DAY_FIRST, MONTH_FIRST = (
    "plain", "epoch", "days", "excel", "day-first", "month-first"
)  # fmt: skip
NATIVE_STYLES = (None, PLAIN, EPOCH)  # Styles in which ISO 8601 and epoch numbers are to be expected.

_ORDERS = {DAY_FIRST: "%d %m %Y", MONTH_FIRST: "%m %d %Y"}
_CLEAR_DATES = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_SPELLED = re.compile(
    r"(?P<date>\w{1,9}[-/., ]{1,2}\w{1,9}[-/., ]{1,2}\d{1,4})"
    r"(?:[T, ]+(\d\d?):(\d\d)(?::(\d\d)([.,]\d+)?)?\s?([AP]M)?\s?(?:Z|UTC|GMT)?([-+][\d:]+)?)?"
)
# As epoch numbers, dates in digits alone would fall in 1970, 1976 and the 26th century.
_COMPACT = {8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
_COMPACT_RANGES = [(1900 * 10 ** (digits - 4), 2100 * 10 ** (digits - 4)) for digits in _COMPACT]
_LOOKALIKES = {  # Small numbers that are seldom seconds.
    (1900, 2100): "a year (--time-format %Y)",
    (10_957, 60_000): "days since 1970 (--time-format days), a spreadsheet's day number (--time-format excel)",
    (190_000, 210_000): "a month (--time-format %Y%m)",
}
_DAY_ZERO_MS = {DAYS: 0, EXCEL: epoch_ms(datetime(1899, 12, 30))}
_MOST_DAYS = 3e6  # The year 9999. A larger number is an epoch time, as another field of the same join may hold.


def checked_time_style(style: str | None) -> str | None:
    if style and style not in _NAMED and ("%" not in style or "%Z" in style):
        raise UsageError(f"--time-format takes a format such as %d/%m/%Y (%z, not %Z), or {', '.join(_NAMED[1:])}")
    return style


def time_style_of(cells: Iterable[Any], decimal: str) -> str | None:
    """None if there are no times."""
    texts = [text for cell in dict.fromkeys(cells) if (text := text_of(cell).strip()).casefold() not in ABSENT]
    small = [value for text in texts if abs(value := number(text, decimal)) < 1e8]
    if len(small) > len(texts) / 2:
        middle = sorted(small)[len(small) // 2]
        for (low, high), meaning in _LOOKALIKES.items():
            if low <= sorted(small)[len(small) // 10] and middle < high:
                raise UsageError(
                    f"the time {text_of(middle)} is ambiguous: {meaning}, or seconds into 1970 (--time-format epoch)"
                )
        return PLAIN if _may_be_compact(middle, middle) else EPOCH
    fitting: dict[str, str] = {}  # An example for each order that is the only one to fit some date.
    unclear: dict[bool, str] = {}  # An example of a date that fits both, by whether they differ on it.
    for text in texts:
        if found := _SPELLED.fullmatch(text.upper()):
            dates = {order: date for order in _ORDERS if (date := _date(found["date"], (_ORDERS[order],)))}
            if len(dates) == 1:
                fitting.setdefault(next(iter(dates)), text)
            elif dates:
                unclear.setdefault(dates[DAY_FIRST] != dates[MONTH_FIRST], text)
    if len(fitting) > 1:
        raise UsageError(
            f"the dates {fitting[DAY_FIRST]!r} and {fitting[MONTH_FIRST]!r} put day and month in opposite orders; "
            f"mend the file, or set --time-format {DAY_FIRST} or {MONTH_FIRST} to reject those that do not fit"
        )
    if fitting or not unclear:
        return next(iter(fitting), PLAIN if texts else None)
    if True in unclear:
        raise Ambiguous(f"the date {unclear[True]!r} is ambiguous; set --time-format {DAY_FIRST} or {MONTH_FIRST}")
    raise Ambiguous


def read_times(column: Column, style: str | None, decimal: str = "point") -> Column:
    """The column in a form that the rules read rightly."""
    if isinstance(column, list) and column and str not in set(map(type, column)):
        column = numbers(column)
    if isinstance(column, np.ndarray):
        if not len(column) or style == EPOCH:
            return column
        if style in NATIVE_STYLES and not _may_be_compact(float(np.fmin.reduce(column)), float(np.fmax.reduce(column))):
            return column
    codes, values = coded(column)
    style = style or settle(partial(time_style_of, decimal=decimal), [values])
    ms = np.full(len(values), INVALID)
    if style in NATIVE_STYLES:  # A blank among them would make all the others slow.
        ms[list(map(bool, values))] = times.milliseconds(list(filter(None, values)))
    rows = (~_are_usual(ms)).nonzero()[0]
    ms[rows] = times.milliseconds([_moment(text_of(values[row]).strip(), style, decimal) for row in rows.tolist()])
    if np.isinf(ms).any():
        return Coded(codes, [_for_the_rules(each) for each in ms.tolist()])
    moments: Column = ms.astype("datetime64[ms]").take(codes)
    return moments


def stream_times(column: Column, style: str | None) -> Floats:
    """As `times.milliseconds`, in any spelling. No other record settles a doubt, so a time that has one is invalid."""
    if style not in NATIVE_STYLES:
        return times.milliseconds(read_times(column, style))
    ms = times.milliseconds(column)
    if (usual := _are_usual(ms)).all() or not len(rows := (~usual & ~np.isnan(ms)).nonzero()[0]):
        return ms
    ms = ms.copy()
    second = times.milliseconds(read_times(unusual := rows_of(column, rows), style or PLAIN))
    plain = numbers(unusual)
    doubtful = np.any([(low <= plain) & (plain < high) for low, high in _LOOKALIKES], axis=0)
    ms[rows] = second if style else np.where(doubtful, INVALID, second)
    return ms


def _are_usual(ms: Floats) -> Mask:
    """Only what is neither ISO 8601 nor an epoch number, or lies outside 1977 to 2571 as such, needs a second look."""
    usual: Mask = (ms >= _COMPACT_RANGES[1][1]) & (ms < _COMPACT_RANGES[2][0])
    return usual


def _for_the_rules(ms: float) -> float | str:
    """Milliseconds are told from seconds by their size, so those near 1970 go as text."""
    return ms if not abs(ms) < 1e11 else str(np.datetime64(int(ms), "ms"))


def _may_be_compact(least: float, most: float) -> bool:
    return any(least < high and most >= low for low, high in _COMPACT_RANGES)


def _moment(text: str, style: str | None, decimal: str) -> datetime | float | str | None:
    """Other spellings become ISO 8601 or an epoch number."""
    if text.casefold() in ABSENT:
        return None
    try:
        if style and style not in _NAMED:
            return datetime.strptime(text, style)
        if not math.isinf(value := number(text, decimal)):
            if style in _DAY_ZERO_MS and value < _MOST_DAYS:  # To the second, since a fraction of a day is rounded.
                return str(np.datetime64(_DAY_ZERO_MS[style] + int(round(value * DAY, -3)), "ms"))
            if style != EPOCH and _may_be_compact(value, value):
                return datetime.strptime(text_of(value), _COMPACT[len(str(int(value)))])
            return value
        if (found := _SPELLED.fullmatch(text.upper())) and (date := _date_in(found["date"], style)):
            hour, minute, second, fraction, half, zone = found.groups("")[1:]
            hours = int(hour or 0) % 12 + 12 * (half == "PM") if half else int(hour or 0)
            return f"{date}T{hours:02}:{minute or '00'}:{second or '00'}{fraction}{zone}"
    except ValueError, OverflowError, re.error:
        return INVALID
    return text


def _date_in(text: str, style: str | None) -> str | None:
    """Where no order is settled, a date is read only if both agree on it."""
    if style in _ORDERS:
        return _date(text, (*_CLEAR_DATES, _ORDERS[style]))
    first, second = (_date_in(text, order) for order in _ORDERS)
    return first if first == second else None


@lru_cache(1 << 14)
def _date(text: str, forms: tuple[str, ...]) -> str | None:
    """In ISO 8601."""
    for form in forms:
        with suppress(ValueError):
            return datetime.strptime(" ".join(re.findall(r"\w+", text)), form).date().isoformat()
    return None
