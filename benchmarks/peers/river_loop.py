"""A batched poll loop into river's `ROCAUC`: one for each model, and one for each model and region.

Scores are binned first, which bounds its memory and is quicker than its own `decimals` option.
Leaves out windows, saved state, exactly-once and ever asking for the AUC.
"""

import collections

from river.metrics import ROCAUC

from benchmarks.peers.common import BINS, batches, decode, finish, total


def main():
    def new_model():
        segments = collections.defaultdict(lambda: ROCAUC().update)
        return ROCAUC().update, segments, [0, 0]  # ROCAUC does not tell its counts

    models = collections.defaultdict(new_model)
    for payloads in batches():
        for event in map(decode, payloads):
            update, update_segment, counts = models[event.model]
            label, score = event.label, event.score * BINS // 1
            update(label, score)
            update_segment[event.region](label, score)
            counts[label] += 1
    finish(total((model, *cell) for model, (_, _, counts) in models.items() for cell in enumerate(counts)))


main()
