"""Durations and instants as people write them. Inside streameval both are whole milliseconds."""

import re
from datetime import UTC, datetime, timedelta, tzinfo

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)

Interval = int | str  # A duration, or one of these units of the calendar, which have their usual length here.
CALENDAR_MS = {"day": DAY, "week": 7 * DAY, "month": 31 * DAY}

_FIRST_MS, _LAST_MS = -62_135_596_800_000, 253_402_300_799_999  # The years 1 to 9999, which a datetime can hold.
_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 1}
_TERM = re.compile(r"(\d{1,12}(?:\.\d+)?)(ms|[smhdw])")


def parse_duration(text: str) -> int:
    if text != "0" and (not text or _TERM.sub("", text)):
        raise ValueError(f"{text!r} is not a duration; write one like 500ms, 30s, 5m, 1h30m or 7d")
    return round(sum(float(amount) * _UNITS[unit] for amount, unit in _TERM.findall(text)))


def format_duration(ms: int) -> str:
    """The largest unit that fits, except that one day is 24h."""
    unit = next(unit for unit in ("d", "h", "m", "s", "ms") if ms % _UNITS[unit] == 0)
    return "24h" if ms == DAY else f"{ms // _UNITS[unit]}{unit}" if ms else "0s"


def epoch_ms(moment: datetime, zone: tzinfo = UTC) -> int:
    """A time without a zone is by default UTC, so that results do not depend on the host."""
    return (moment.replace(tzinfo=moment.tzinfo or zone) - EPOCH) // timedelta(milliseconds=1)


def instant_to_clock(ms: int, zone: tzinfo) -> int:
    """What the zone's clock shows at an instant, as milliseconds since it showed 1970-01-01."""
    return max(ms + _offset_ms(_moment_near(ms).astimezone(zone)), _FIRST_MS)


def clock_to_instant(ms: int, zone: tzinfo) -> int:
    """Where the clock shows a time twice, the first. Where it skips one, when it would have shown it."""
    return max(ms - _offset_ms(_moment_near(ms).replace(tzinfo=zone)), _FIRST_MS)


def _moment_near(ms: int) -> datetime:
    return EPOCH + timedelta(milliseconds=min(max(ms, _FIRST_MS + DAY), _LAST_MS - DAY))


def _offset_ms(moment: datetime) -> int:
    return (moment.utcoffset() or timedelta()) // timedelta(milliseconds=1)


def parse_instant(text: str, now_ms: int, zone: tzinfo = UTC) -> int:
    """ISO 8601, `now`, or a duration meaning that long ago. One beyond the years 1 to 9999 becomes their bound."""
    return min(max(_instant(text, now_ms, zone), _FIRST_MS), _LAST_MS)


def _instant(text: str, now_ms: int, zone: tzinfo) -> int:
    ago = text.removeprefix("-").removesuffix("ago").strip()
    try:
        if text == "now" or not _TERM.sub("", ago):
            return now_ms - (0 if text == "now" else parse_duration(ago))
        if text[4:5] == "-":
            return epoch_ms(datetime.fromisoformat(text), zone)
    except ValueError:
        pass
    raise ValueError(f"{text!r} is not a time; write one like 2026-03-01, 2026-03-01T12:00:00Z or 7d (ago)")


def format_instant(ms: int) -> str:
    """RFC 3339 in UTC."""
    moment = EPOCH + timedelta(milliseconds=ms)
    return moment.isoformat(timespec="milliseconds" if ms % SECOND else "seconds").replace("+00:00", "Z")
