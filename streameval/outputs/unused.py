"""Options that have no effect on the outputs that were asked for.

They are named rather than refused, since commands can share one file of options.
"""

from collections.abc import Collection, Iterator

from streameval import planning
from streameval.config import Config
from streameval.config.options import BACKFILL, flag, names_in
from streameval.outputs.choice import for_prometheus

_OF_RESULTS = ("threshold", "champion", "reference", "max_fpr", "min_precision", "top_share")


def of_query(config: Config, asked: Collection[str]) -> Iterator[str]:
    """`asked` names the options that the user gave, as against those taken from a monitor."""
    reasons = _by_output(config)
    if not any(config.window):
        reasons["delay"] = "`all` has no end to delay; add a --window"
    return _messages(reasons, asked)


def of_history(config: Config, asked: Collection[str]) -> Iterator[str]:
    """For `evaluate` and `replay`."""
    reasons = _by_output(config)
    if not for_prometheus(config):
        reasons["delay"] = "it only moves the times of samples for Prometheus; to leave out recent events, use --to"
    if not config.step:
        no_windows = "without --step there are no windows, only `all`; add --step, or narrow `all` with --from"
        if any(config.window):
            reasons["window"] = no_windows
        if planning.reference_window(config.results) is not None:
            reasons["reference"] = no_windows
    return _messages(reasons, asked)


def _by_output(config: Config) -> dict[str, str]:
    reasons: dict[str, str] = {}
    if not config.remote_write:
        reasons |= dict.fromkeys(set(names_in(BACKFILL)) - {"extra_label"}, "it needs --remote-write")
    if not for_prometheus(config):
        reasons["metric"] = "it only chooses samples for Prometheus; JSON, CSV and Parquet have every metric"
        reasons["extra_label"] = "it needs --remote-write or --format openmetrics"
    if config.show != "results" and not (config.report or config.remote_write):
        costs = () if config.show == "curves" else ("fp_cost", "fn_cost")
        reasons |= dict.fromkeys((*_OF_RESULTS, *costs), f"--show {config.show} does not use it")
    return reasons


def _messages(reasons: dict[str, str], asked: Collection[str]) -> Iterator[str]:
    return (f"{flag(name)} has no effect: {reasons[name]}" for name in sorted(reasons) if name in asked)
