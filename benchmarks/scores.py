"""The CPU that `streameval run --group` spends on events with one score, two scores and ten classes."""

import collections
import contextlib
import dataclasses
import functools
import statistics

import numpy as np

from benchmarks import workload
from benchmarks.contenders import COLUMNS, cells, run_streameval
from benchmarks.measure import add_against, interleave, new_parser, print_table, with_revision

CLASSES = [f"class-{number}" for number in range(10)]
_DISTINCT = 200_000  # Of the further scores. They have every digit of a double, as the first one has.


class TwoScores(workload.Topic):
    def tally(self):
        counts = np.bincount(self.cells % 2).tolist()
        labels = ("negative", "positive")
        return {f"{model} {labels[n]}": count for model in workload.MODELS for n, count in enumerate(counts)}


class TenClasses(workload.Topic):
    def tally(self):
        """An event is a positive of one class and a negative of the others, and is once in its model's summary."""
        found = collections.Counter()
        for model, events in zip(workload.MODELS, np.bincount(self.cells // 2).tolist(), strict=True):
            found.update({f"{model} positive": events, f"{model} negative": 9 * events, f"{model} labelled": events})
        return dict(found)


def two_scores(rng):
    extras = tuple(f',"shadow":{score!r}' for score in rng.beta(2, 3, _DISTINCT).tolist())
    options = ("--segment", "region", "--score", "champion=score", "--score", "challenger=shadow")
    return workload.Workload(options, extras=extras), TwoScores


def ten_classes(rng):
    truths = rng.integers(len(CLASSES), size=_DISTINCT)
    odds = np.exp(rng.normal(size=(_DISTINCT, len(CLASSES))) + 2 * np.eye(len(CLASSES))[truths])
    rows = (odds / odds.sum(axis=1, keepdims=True)).tolist()
    extras = tuple(
        f',"truth":"{CLASSES[truth]}","probs":[{",".join(map(repr, row))}]'
        for truth, row in zip(truths, rows, strict=True)
    )
    options = ("--segment", "region", "--classes", ",".join(CLASSES), "--score", "probs", "--label", "truth")
    return workload.Workload(options, extras=extras), TenClasses


CASES = {"one": lambda _: (workload.Workload(), workload.Topic), "two": two_scores, "ten-classes": ten_classes}


def main(argv):
    parser = new_parser(__name__, __doc__, CASES)
    workload.add_options(parser, events=5_000_000)
    add_against(parser)
    args = parser.parse_args(argv)
    cases, sizes = {}, {}
    with workload.broker(args.brokers) as brokers, contextlib.ExitStack() as topics:
        for name in args.only:
            shape, kind = CASES[name](np.random.default_rng(0))
            filled = topics.enter_context(workload.filled_topic(brokers, shape, args.events))
            topic = kind(*(getattr(filled, field.name) for field in dataclasses.fields(filled)))
            cases[name], sizes[name] = functools.partial(run_streameval, topic), topic.mean_bytes
        results = interleave(with_revision(cases, args.against, ["one"]), args.runs)

    cpu = {name: statistics.median(run.cpu_s_per_million for run in runs) for name, runs in results.items()}
    first = args.only[0]
    print(f"{args.events:,} JSON events, two models, seven regions. Median (least–greatest) of {args.runs} runs.\n")
    print_table(
        ["scores", "bytes", *COLUMNS, f"CPU ÷ {first}"],
        [
            [name, f"{sizes[name.split()[0]]:.0f}", *cells(runs), f"{cpu[name] / cpu[first]:.2f}"]
            for name, runs in results.items()
        ],
    )
