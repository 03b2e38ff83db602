"""streameval join"""

import logging
import os
import shlex
from collections.abc import Callable
from functools import partial

from streameval.cli import joining
from streameval.config import Config
from streameval.config.options import flag
from streameval.errors import UsageError
from streameval.events.fields import Field, MappedFields
from streameval.events.ids import before
from streameval.join import output
from streameval.join.health import JoinReport, render, trouble
from streameval.join.job import JoinJob
from streameval.join.router import InputReader
from streameval.join.topics import TopicNames
from streameval.join.workers import running_jobs
from streameval.outputs.prometheus.gauges import CONTENT_TYPE
from streameval.service import health
from streameval.service.http import Response, Route, Server
from streameval.service.processes import tune_garbage_collection
from streameval.service.threads import stop_event
from streameval.service.workers import Workers
from streameval.units import format_duration

log = logging.getLogger(__name__)


def main(config: Config) -> None:
    stop, config = stop_event(), joining.for_join(config)
    check(config)
    server, workers = Server(config.listen), Workers()
    first, *others = jobs_of(config)  # The first needs no worker, since this process has little else to do.
    with running_jobs(others, workers, config.flush_interval, stop) as in_workers:
        own = first(stop)
        if in_workers.await_start():
            announce(config)
            secured = "with the same --kafka settings, " if config.kafka or config.kafka_file else ""
            log.info("%sto monitor the output: %s", secured, run_command(config))
            log.info("metrics at %s/metrics", server.url)
            server.start(_routes(lambda: [own.report(), *in_workers.reports()], workers))
        tune_garbage_collection()
        own.run()
    log.info("stopped")


def jobs_of(config: Config) -> list[Callable[..., JoinJob]]:
    given = config.join, config.connection, config.state_dir
    return [partial(JoinJob.open, *given, number) for number in range(config.jobs or 1)]


def _routes(reports: Callable[[], list[JoinReport]], workers: Workers) -> dict[str, Route]:
    def metrics(_: object) -> Response:
        processes = health.process_metrics([os.getpid(), *workers.process_ids])
        return Response(CONTENT_TYPE, [render(reports()), health.render(processes)])

    return {"/metrics": metrics, **health.health_routes(lambda: health.status(trouble(reports())))}


def check(config: Config) -> None:
    """Find every mistake in the options before anything is created."""
    names = [*{*config.topic, *config.label_topic}, config.output_topic, config.dead_letter_topic]
    names += TopicNames.of(str(config.group))
    if clash := next((name for name in names if names.count(name) > 1), None):
        raise UsageError(f"topic {clash} would have two uses; choose another --output-topic or --dead-letter-topic")
    # A change event holds a whole row, with its score and its label.
    told_apart = (config.where and config.label_where) or before(Field(str(config.id)))
    if (shared := set(config.topic) & set(config.label_topic)) and not told_apart:
        raise UsageError(
            f"topic {min(shared)} holds both predictions and labels; "
            "select the predictions with --where and the labels with --label-where"
        )
    output.check_names(MappedFields.of(config.mapping))
    InputReader(config.join)


def announce(config: Config) -> None:
    log.info(
        "joining %s with the labels in %s by %s, as group %s; a prediction with no label within %s is %s",
        ", ".join(config.topic), ", ".join(config.label_topic), config.id, config.group,
        format_duration(config.label_horizon),
        config.on_silence + (" if it passes --label-expected" if config.label_expected else ""),
    )  # fmt: skip


def run_command(config: Config) -> str:
    options = joining.monitor_options(config)
    words = ["streameval", "run", "--brokers", str(config.brokers), "--topic", *options.pop("topic")]
    words += ["--group", f"{config.group}-monitor"]
    words += [word for name, texts in options.items() for text in texts for word in (flag(name), text)]
    if config.listen == Config.listen:  # It is taken, by this join.
        words += ["--listen", f"{config.listen[0]}:{config.listen[1] + 1}"]
    return shlex.join(words)
