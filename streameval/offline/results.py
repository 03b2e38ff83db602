"""From the panes of a past period to its outputs. Nothing is written if too much of the input was rejected."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping

from streameval.clock import now_ms
from streameval.config.settings import Outputs, Period
from streameval.core.windows.panes import View
from streameval.core.windows.series import OVERFLOW
from streameval.errors import Failure
from streameval.events.reasons import REASONS
from streameval.offline.panes import PastPanes
from streameval.outputs import destination, doubts

log = logging.getLogger(__name__)


def prepare(period: Period, outputs: Outputs) -> PastPanes:
    """Empty panes to count into. The options are checked first, so that a mistake shows before the input is read."""
    panes = PastPanes(period)
    destination.check(outputs)
    return panes


def deliver(panes: PastPanes, outputs: Outputs, reasons: Mapping[str, str] = REASONS) -> None:
    results, series = outputs.results, list(panes.index.names.values())
    check_rejected(panes.rejected, max(panes.events, 0), panes.examples, panes.period.max_rejected, reasons)
    if panes.ignored_corrections:
        log.info("ignored %s corrections to events that are not among those read", f"{panes.ignored_corrections:,}")
    if panes.index.refusals:
        log.warning("the series limit was reached, so some segment values count as %s; raise --max-series", OVERFLOW)
    if outputs.for_prometheus:  # A sample from the future would make Prometheus refuse the live ones.
        panes.complete = panes.complete._replace(end_ms=min(panes.complete.end_ms, now_ms() - results.delay))
    if not series:
        filtered = " that --where matches exactly, letter case included" if results.mapping.where else ""
        log.warning("there are no events to count%s", " between --from and --to" if panes.events else filtered)
    any_step = False

    def steps() -> Iterator[list[View]]:
        nonlocal any_step
        for views in panes.views():
            any_step = True
            yield views

    views = destination.StepViews(steps(), panes.total, series, panes.ends(), between=panes.between)
    destination.write(views._replace(rejected=panes.rejected), outputs)
    doubts.warn(panes.total().histograms, results.mapping)
    if series and not any_step:
        log.warning("no whole window with events has ended in the range; try a shorter --step or --window")


def check_rejected(
    counts: Counter[str], accepted: int, examples: Mapping[str, str], limit: float, reasons: Mapping[str, str]
) -> None:
    """Fail beyond --max-rejected; within it, log one line for each reason."""
    rejected = counts.total()
    records = rejected + accepted
    causes = []
    for reason, count in counts.most_common():
        example = f" (the first is {examples[reason]})" if reason in examples else ""
        causes.append(f"{count:,} as {reason}{example}: {reasons[reason]}")
    if rejected > limit * records:
        raise Failure(
            f"{rejected:,} of {records:,} records ({rejected / records:.1%}) were rejected, "
            f"which is over --max-rejected {limit * 100:g}%:" + "".join(f"\n  {c}" for c in causes)
        )
    for cause in causes:
        log.warning("rejected %s", cause)
