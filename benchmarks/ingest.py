"""`streameval run --group` beside its alternatives: one broker, one topic, every count verified."""

import functools
import os
import statistics

from benchmarks import workload
from benchmarks.contenders import COLUMNS, cells, python_peer, run_peer, run_streameval, streams_peer
from benchmarks.measure import add_against, interleave, new_parser, print_table, with_revision

CLIENT = ("confluent-kafka==2.16.2", "msgspec==0.23.0")
ONE_CORE = min(os.sched_getaffinity(0))


def peer(command, **options):
    return functools.partial(run_peer, command, **options)


# Each entry installs its contender and returns a function of the topic. The slow ones read only the end of
# the topic, so that a run takes under 20 s.
CONTENDERS = {
    "streameval": lambda: run_streameval,
    "streameval-one-job": lambda: functools.partial(run_streameval, options=["--jobs", "1"]),
    "bare": lambda: peer(python_peer("bare_loop"), decodes=False),
    # librdkafka's thread and Python's contend for the allocator, so one core can beat two.
    "bare-one-core": lambda: peer(["taskset", "-c", ONE_CORE, *python_peer("bare_loop")], decodes=False),
    "kafka-streams": lambda: peer(streams_peer()),
    "river": lambda: peer(python_peer("river_loop", "river==0.28.0", *CLIENT), at_most=2_000_000),
    "bytewax": lambda: peer(python_peer("bytewax_flow", "bytewax[kafka]==0.21.1", *CLIENT), at_most=800_000),
    "quix-streams": lambda: peer(python_peer("quix_app", "quixstreams==3.28.1", CLIENT[1]), at_most=150_000),
}


def main(argv):
    parser = new_parser(__name__, __doc__, CONTENDERS)
    workload.add_options(parser, events=20_000_000)
    add_against(parser)
    args = parser.parse_args(argv)
    contenders = {name: CONTENDERS[name]() for name in args.only}
    contenders = with_revision(contenders, args.against, ["streameval", "streameval-one-job"])

    with (
        workload.broker(args.brokers) as brokers,
        workload.filled_topic(brokers, workload.Workload(), args.events) as topic,
    ):
        CONTENDERS["bare"]()(topic)  # A broker's first pass over a topic is slow, whoever asks for it.
        results = interleave({n: functools.partial(run, topic) for n, run in contenders.items()}, args.runs)

    rates = {name: statistics.median(run.events_per_s for run in runs) for name, runs in results.items()}
    first = args.only[0]
    print(
        f"{len(topic.cells):,} JSON events of {topic.mean_bytes:.0f} bytes, 8 partitions, 16 series. "
        f"Median (least–greatest) of {args.runs} runs.\n"
    )
    print_table(
        ["contender", "events read", *COLUMNS, f"{first} ÷ this"],
        [
            [name, f"{runs[0].events:,}", *cells(runs), f"{rates[first] / rates[name]:.2f}"]
            for name, runs in results.items()
        ],
    )
