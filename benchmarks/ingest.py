"""`streameval run --group` beside its alternatives: one broker, each format's topic, every count verified."""

import contextlib
import functools
import io
import statistics

import fastavro
import orjson

from benchmarks import workload
from benchmarks.contenders import COLUMNS, cells, jvm_peer, python_peer, run_peer, run_streameval
from benchmarks.formats import SHAPES, events_of, message_kind, writer
from benchmarks.measure import add_against, interleave, new_parser, print_table, with_revision
from tests.schemas.standin import StandIn
from tests.schemas.writers import as_message

CLIENT, DECODER = "confluent-kafka==2.17.0", "msgspec==0.23.0"
SHAPE = SHAPES["6-fields"]


def peer(command, **options):
    return functools.partial(run_peer, command, **options)


# Each entry installs its contender and returns a function of the topic. The slow ones read only the end of
# the topic, so that a run takes under 20 s. A name's last word is its format, unless that is JSON.
CONTENDERS = {
    "streameval": lambda: run_streameval,
    "streameval-one-job": lambda: functools.partial(run_streameval, options=["--jobs", "1"]),
    "bare": lambda: peer(python_peer("bare_loop"), decodes=False),
    "kafka-streams": lambda: peer(jvm_peer("streams")),
    "flink": lambda: peer(jvm_peer("flink")),
    "river": lambda: peer(python_peer("river_loop", "river==0.28.0", CLIENT, DECODER), at_most=1_200_000),
    "bytewax": lambda: peer(  # It has no build for a later Python.
        python_peer("bytewax_flow", "bytewax[kafka]==0.21.1", CLIENT, DECODER, python="python3.12"), at_most=600_000
    ),
    "quix-streams": lambda: peer(python_peer("quix_app", "quixstreams==3.28.2", DECODER), at_most=120_000),
    "streameval-avro": lambda: run_streameval,
    "kafka-streams-avro": lambda: peer(jvm_peer("streams")),
    "flink-avro": lambda: peer(jvm_peer("flink")),
    "streameval-protobuf": lambda: run_streameval,
}


def avro_writer():
    schema = fastavro.parse_schema(SHAPE.avro)

    def write(event):
        fastavro.schemaless_writer(body := io.BytesIO(), schema, event)
        return body.getvalue()

    return write


def protobuf_writer():
    kind = message_kind(SHAPE)
    return lambda event: as_message(event, kind).SerializeToString()


WRITERS = {"avro": avro_writer, "protobuf": protobuf_writer}


def format_of(name):
    return word if (word := name.rpartition("-")[2]) in WRITERS else "json"


def workload_in(format_, registry_url):
    """confluent-kafka's serializers are slow to fill a topic, so they give only the prefix that names the schema."""
    if format_ == "json":
        return workload.Workload()
    write, [event] = WRITERS[format_](), events_of(SHAPE, 1, 0)
    prefix = writer(format_, SHAPE, registry_url)(event).removesuffix(write(event))
    options = (*workload.Workload.options, "--schema-registry", registry_url)
    return workload.Workload(options, rewrite=lambda payload: prefix + write(orjson.loads(payload)))


def main(argv):
    parser = new_parser(__name__, __doc__, CONTENDERS)
    workload.add_options(parser, events=20_000_000)
    add_against(parser)
    args = parser.parse_args(argv)
    contenders = {name: CONTENDERS[name]() for name in args.only}

    with workload.broker(args.brokers) as brokers, StandIn() as registry, contextlib.ExitStack() as stack:
        topics = {}
        for format_ in dict.fromkeys(map(format_of, contenders)):
            shape = workload_in(format_, registry.url)
            topics[format_] = stack.enter_context(workload.filled_topic(brokers, shape, args.events))
            CONTENDERS["bare"]()(topics[format_])  # A broker's first pass over a topic is slow, whoever asks for it.
        cases = {name: functools.partial(run, topics[format_of(name)]) for name, run in contenders.items()}
        results = interleave(with_revision(cases, args.against, ["streameval", "streameval-one-job"]), args.runs)

    def times_as_fast(name, rate):
        """A peer is compared with streameval on its own format, and streameval with the first contender."""
        ours = f"streameval-{format_of(name)}"
        ours = ours if ours in results and ours != name else args.only[0]
        return f"{statistics.median(map(rate, results[ours])) / statistics.median(map(rate, results[name])):.2f}"

    sizes = ", ".join(f"{topic.mean_bytes:.0f} bytes as {format_}" for format_, topic in topics.items())
    print(f"Events of {sizes}; 8 partitions, 16 series. Median (least–greatest) of {args.runs} runs.\n")
    rates = (lambda run: run.events_per_s, lambda run: 1 / run.cpu_s_per_million)
    print_table(
        ["contender", "events read", *COLUMNS, "streameval ÷ this", "for each CPU second"],
        [
            [name, f"{runs[0].events:,}", *cells(runs), *(times_as_fast(name, rate) for rate in rates)]
            for name, runs in results.items()
        ],
    )
