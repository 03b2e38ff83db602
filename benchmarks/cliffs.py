"""`streameval run --group` on awkward input, each variant one change from the ingest benchmark's events."""

import contextlib
import functools
import random
import statistics

from benchmarks import workload
from benchmarks.contenders import COLUMNS, cells, run_streameval
from benchmarks.measure import add_against, interleave, new_parser, print_table, with_revision
from benchmarks.workload import Workload

NESTED = (
    '{"id":"event-%(id)s","meta":{"at":%(time)s},"model":"%(model)s","user":{"region":"%(region)s"},'
    '"output":{"scores":[0,%(score)s]},"outcome":{"label":%(label)s}%(extra)s}'
)
NESTED_OPTIONS = (
    *("--time", "meta.at", "--segment", "user.region"),
    *("--score", "output.scores[1]", "--label", "outcome.label"),
)
_rng = random.Random(0)
WEIGHTS = tuple(f',"weight":{_rng.uniform(0.1, 10):.3f}' for _ in range(1000))
FEATURES = tuple("".join(f',"f{n}":{_rng.gauss(0, 1):.4f}' for n in range(40)) for _ in range(1000))


def _with(*options, **shape):
    return Workload((*Workload.options, *options), **shape)


VARIANTS = {
    "plain": Workload(),
    "iso-times": Workload(iso_times=True),
    "text-labels": _with("--positive", "fraud", "--negative", "legit", labels=('"legit"', '"fraud"')),
    "nested": Workload(NESTED_OPTIONS, NESTED),
    "weights": _with("--weight", "weight", extras=WEIGHTS),
    "64-partitions": Workload(partitions=64),
    "1000-series": Workload(regions=499),
    "crowded-scores": Workload(logit_scale=12),
    "day-late": Workload(late_ms=86_400_000),
    "few-malformed": Workload(malformed=0.01),
    "40-features": Workload(extras=FEATURES),
    "all-malformed": Workload(malformed=1),
}


def main(argv):
    parser = new_parser(__name__, __doc__, VARIANTS)
    workload.add_options(parser, events=5_000_000)
    add_against(parser)
    args = parser.parse_args(argv)

    with workload.broker(args.brokers) as brokers, contextlib.ExitStack() as stack:
        topics = {
            name: stack.enter_context(workload.filled_topic(brokers, VARIANTS[name], args.events))
            for name in dict.fromkeys(["plain", *args.only])
        }
        cases = {name: functools.partial(run_streameval, topic) for name, topic in topics.items()}
        results = interleave(with_revision(cases, args.against), args.runs)

    rates = {name: statistics.median(run.events_per_s for run in runs) for name, runs in results.items()}
    rows = []
    for name, runs in results.items():
        variant = name.partition(" at ")[0]
        slowdown = rates[name.replace(variant, "plain", 1)] / rates[name]
        rows.append([name, f"{topics[variant].mean_bytes:.0f}", *cells(runs), f"{slowdown:.2f}"])
    print(f"{args.events:,} events each. Median (least–greatest) of {args.runs} runs.\n")
    print_table(["variant", "bytes", *COLUMNS, "slowdown"], rows)
