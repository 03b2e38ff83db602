"""The Python API's whole metric set beside its peers' AUC alone, in CPU time and one process."""

import functools
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.measure import Failed, interleave, new_parser, print_table, spread

PEERS = ("rapidstats", "pyarrow", "scikit-learn", "msgspec", "cramjam", "orjson")
SHAPES = {"probabilities": (1, -1), "crowded near 0": (2, -10), "crowded near 1": (2, 8)}


def compare(size, shape, runs):
    """CPU seconds per call, by contender. It runs in the peers' environment."""
    import rapidstats
    import sklearn.metrics

    import streameval

    rng = np.random.default_rng(size)
    labels = (rng.random(size) < 0.2).astype(int)
    scale, shift = SHAPES[shape]
    scores = 1 / (1 + np.exp(-scale * (rng.normal(size=size) + 1.5 * labels) - shift))
    contenders = {
        "streameval": lambda: streameval.Histogram().update(scores, labels).metrics()["roc_auc"],
        "rapidstats": lambda: rapidstats.metrics.roc_auc(labels, scores),
        "scikit-learn": lambda: sklearn.metrics.roc_auc_score(labels, scores),
    }
    aucs = [contender() for contender in contenders.values()]  # also the warm-up
    if max(aucs) - min(aucs) > 1e-4:
        raise Failed(f"the AUCs differ: {aucs}")

    def timed(contender):
        calls, began = max(100_000 // size, 1), time.process_time()
        for _ in range(calls):
            contender()
        return (time.process_time() - began) / calls

    return interleave({name: functools.partial(timed, run) for name, run in contenders.items()}, runs)


def main(argv):
    from benchmarks.contenders import python_peer

    parser = new_parser(__name__, __doc__)
    parser.add_argument("--scores", type=int, default=10_000_000, help="the large size")
    args = parser.parse_args(argv)
    python = python_peer("api", *PEERS)[0]
    rows = []
    for size, shape in [(1000, "probabilities"), *((args.scores, shape) for shape in SHAPES)]:
        command = [python, "-m", __name__, str(size), shape, str(args.runs)]
        seconds = json.loads(subprocess.check_output(command, cwd=Path(__file__).parents[1]))
        ours, *theirs = map(statistics.median, seconds.values())
        times = [spread((1000 * s for s in runs), ",.2f" if size < 1e5 else ",.0f") for runs in seconds.values()]
        rows.append([f"{size:,} {shape}", *times, *(f"{peer / ours:.1f}" for peer in theirs)])
    print_table(["scores", "streameval ms", "rapidstats ms", "scikit-learn ms", "× rapidstats", "× scikit-learn"], rows)


if __name__ == "__main__":
    print(json.dumps(compare(int(sys.argv[1]), sys.argv[2], int(sys.argv[3]))))
