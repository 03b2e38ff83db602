"""Which outputs the options ask for."""

from pathlib import Path

from streameval.config import Config

_BY_SUFFIX = {
    ".json": "json", ".jsonl": "json", ".ndjson": "json", ".csv": "csv", ".parquet": "parquet",
    ".om": "openmetrics", ".openmetrics": "openmetrics",
}  # fmt: skip


def format_of(config: Config) -> str | None:
    """--format, or else what the name of --output says. None where --remote-write is the only output."""
    if "format" in config.given:
        return config.format
    if config.output is None and config.remote_write:
        return None
    return _BY_SUFFIX.get(Path(config.output or "").suffix.lower(), config.format)


def for_prometheus(config: Config) -> bool:
    return format_of(config) == "openmetrics" or bool(config.remote_write)
