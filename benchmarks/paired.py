"""The paired comparison: how true its interval is, and what it costs in state."""

import numpy as np

from benchmarks.measure import new_parser, print_table
from streameval.core.histogram.codec import pack
from streameval.core.histogram.keys import PAIRS, SUBKEY_MASK
from tests.support.pairs import SHAPES, batch_of, compared, contests, counted, equal_models, exact_stderr, excludes_zero

CORRELATIONS = (0, 0.8, 0.99)
SIZE, TRIAL_SIZE = 400_000, 4000


def accuracy(args):
    rng, rows = np.random.default_rng(0), []
    for shape in SHAPES:
        ratios, sizes = [], []
        for correlation in CORRELATIONS:
            scores, labels = equal_models(rng, SIZE, shape, correlation)
            histograms = counted(batch_of(scores, labels))
            ratios.append(contests(histograms)["b"]["roc_auc_difference_stderr"] / exact_stderr(scores, labels))
            plain = [each[each.keys & SUBKEY_MASK < PAIRS] for each in histograms.values()]
            sizes.append([sum(len(pack(each)) for each in parts) / 1000 for parts in (plain, histograms.values())])
        added = [f"{paired - plain:.1f}" for plain, paired in sizes]
        rows.append([shape, *(f"{ratio:.3f}" for ratio in ratios), f"{sizes[0][0]:.1f}", *added])
    print(f"Standard error ÷ DeLong's on exact ranks, and stored size, by correlation; {SIZE:,} events.\n")
    print_table(["scores", *CORRELATIONS, "kB of both models", *(f"kB of pairs, {c}" for c in CORRELATIONS)], rows)


def level(args):
    rng, rows = np.random.default_rng(0), []
    for shape in SHAPES:
        shares = [
            np.mean([excludes_zero(compared(*equal_models(rng, TRIAL_SIZE, shape, c))) for _ in range(args.trials)])
            for c in CORRELATIONS
        ]
        rows.append([shape, *(f"{share:.1%}" for share in (*shares, np.mean(shares)))])
    print(f"Intervals that exclude zero, by correlation; {args.trials:,} trials of {TRIAL_SIZE:,} events each.\n")
    print_table(["scores", *CORRELATIONS, "all"], rows)


PARTS = {part.__name__: part for part in (accuracy, level)}


def main(argv):
    parser = new_parser(__name__, __doc__, PARTS)
    parser.add_argument("--trials", type=int, default=1000, help="for each shape and correlation")
    args = parser.parse_args(argv)
    for name in args.only:
        PARTS[name](args)
        print()
