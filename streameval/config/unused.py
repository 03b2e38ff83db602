"""Options that have no effect on the outputs that were asked for.

They are named rather than refused, since commands can share one file of options.
"""

import logging

from streameval.config.options import BACKFILL, Config, flag, names_in

log = logging.getLogger(__name__)

_OF_RESULTS = ("threshold", "champion", "compare", "reference", "max_fpr", "min_precision", "top_share")


def warn_for_query(config: Config) -> None:
    if config.asks_for_period:
        warn_for_period(config)
        return
    reasons = _by_output(config)
    if not any(config.window):
        reasons["delay"] = "`all` has no end to delay; add a --window"
    if (limit := config.query.results.max_series) != config.results.max_series:
        reasons["max_series"] = f"the monitor's limit of {limit} decided what was kept"
    _warn(reasons, config)


def warn_for_period(config: Config) -> None:
    """For `evaluate`, `replay`, and a `query` of history."""
    reasons = _by_output(config)
    if not config.labels:
        of_labels = ("label_id", "label_time", "label_where", "label_horizon", "no_label", "label_expected")
        reasons |= dict.fromkeys(of_labels, "it needs --labels")
    if not config.step:
        no_windows = "without --step there are no windows, only `all`; add --step, or narrow `all` with --from"
        if any(config.window):
            reasons["window"] = no_windows
        if config.reference_window is not None:
            reasons["reference"] = no_windows
    _warn(reasons, config)


def _by_output(config: Config) -> dict[str, str]:
    reasons: dict[str, str] = {}
    if not config.remote_write:
        reasons |= dict.fromkeys(set(names_in(BACKFILL)) - {"extra_label"}, "it needs --remote-write")
    if not config.for_prometheus:
        reasons["metric"] = "it only chooses samples for Prometheus; JSON, CSV and Parquet have every metric"
        reasons["extra_label"] = "it needs --remote-write or --format openmetrics"
    if config.show != "results" and not (config.report or config.remote_write):
        costs = () if config.show == "curves" else ("fp_cost", "fn_cost")
        reasons |= dict.fromkeys((*_OF_RESULTS, *costs), f"--show {config.show} does not use it")
    return reasons


def _warn(reasons: dict[str, str], config: Config) -> None:
    for name in sorted(reasons.keys() & config.asked):
        log.warning("%s has no effect: %s", flag(name), reasons[name])
