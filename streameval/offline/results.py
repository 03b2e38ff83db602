"""From a finished history to its outputs. Nothing is written if too much of the input was rejected."""

import logging
from collections.abc import Mapping

from streameval.clock import now_ms
from streameval.config import Config
from streameval.core.windows.schedule import Span
from streameval.core.windows.series import OVERFLOW
from streameval.errors import Failure
from streameval.events.reasons import REASONS
from streameval.offline.panes import PastPanes
from streameval.outputs import destination, hints, unused
from streameval.outputs.choice import for_prometheus

log = logging.getLogger(__name__)


def deliver(
    history: PastPanes, config: Config, reasons: Mapping[str, str] = REASONS, *, asked: Config | None = None
) -> None:
    """`asked` is what the user gave, if `config` also holds a monitor's stored settings."""
    asked, series = asked or config, list(history.index.names.values())
    _check_rejected(history, config, reasons)
    hints.require_champion(asked, series)
    for message in unused.of_history(config, asked.given):
        log.warning("%s", message)
    if history.ignored_corrections:
        log.info("ignored %s corrections to events that are not among those read", f"{history.ignored_corrections:,}")
    if history.index.refusals:
        log.warning("the series limit was reached, so some segment values count as %s; raise --max-series", OVERFLOW)
    if for_prometheus(config):  # A sample from the future would make Prometheus refuse the live ones.
        history.complete = Span(history.complete.start_ms, min(history.complete.end_ms, now_ms() - config.delay))
    if not history.index.names:
        filtered = " that --where matches exactly, letter case included" if config.where else ""
        log.warning("there are no events to count%s", " between --from and --to" if history.events else filtered)
    elif config.step and not next(history.views(), None):
        log.warning("no whole window with events has ended in the range; try a shorter --step or --window")
    destination.write(destination.Results(history.views, history.total, series, history.ends()), config)


def _check_rejected(history: PastPanes, config: Config, reasons: Mapping[str, str]) -> None:
    """Fail beyond --max-rejected; within it, log one line for each reason."""
    rejected = history.rejected.total()
    records = rejected + max(history.events, 0)
    causes = []
    for reason, count in history.rejected.most_common():
        example = f" (the first is {history.examples[reason]})" if reason in history.examples else ""
        causes.append(f"{count:,} as {reason}{example}: {reasons[reason]}")
    if rejected > config.max_rejected * records:
        raise Failure(
            f"{rejected:,} of {records:,} records ({rejected / records:.1%}) were rejected, "
            f"which is over --max-rejected {config.max_rejected * 100:g}%:" + "".join(f"\n  {c}" for c in causes)
        )
    for cause in causes:
        log.warning("rejected %s", cause)
