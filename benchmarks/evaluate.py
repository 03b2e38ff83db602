"""`streameval evaluate` on large files, beside reading them with polars and calling the fastest AUC there is."""

import json
import statistics
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.contenders import PEERS, python_peer
from benchmarks.measure import (
    STREAMEVAL,
    Failed,
    add_against,
    at_revision,
    interleave,
    new_parser,
    print_table,
    spread,
    time_command,
)

COLUMNS = {"timestamp": pa.int64(), "model": pa.string(), "score": pa.float64(), "label": pa.int8()}
# The peers read only scores and labels. In a log, streameval also checks each time and groups by model.
FILES = {"scores.csv": ["score", "label"], "log.csv": list(COLUMNS), "log.parquet": list(COLUMNS)}
PEER_NAMES = ("rapidstats", "scikit-learn")
CHUNK_ROWS = 1_000_000
TINY_ROWS = 1000


def main(argv):
    parser = new_parser(__name__, __doc__, FILES)
    parser.add_argument("--rows", type=int, default=20_000_000, help="also run at a tenth of this, and on a tiny file")
    add_against(parser)
    args = parser.parse_args(argv)
    peer = python_peer("polars_auc", "polars", "pyarrow", "rapidstats", "scikit-learn")
    table = []
    for file in args.only:
        with tempfile.TemporaryDirectory() as directory:
            cases = {}
            for rows in (TINY_ROWS, args.rows // 10, args.rows)[0 if file.startswith("log") else 2 :]:
                path = write(Path(directory, f"{rows}-{file}"), FILES[file], rows)
                cases[rows, "streameval"] = partial(time_command, [STREAMEVAL, "evaluate", path, "--format", "json"])
                if args.against:
                    cases[rows, f"streameval at {args.against}"] = at_revision(args.against, cases[rows, "streameval"])
                for name in PEER_NAMES if rows != args.rows // 10 else ():
                    cases[rows, f"polars + {name}"] = partial(time_command, [*peer, path, name], cwd=PEERS.parents[1])
            results = interleave(cases, args.runs)
        for (rows, name), runs in results.items():
            ours = results[rows, "streameval"]
            check(rows, json.loads(ours[0].stdout), json.loads(runs[0].stdout))
            ratio = statistics.median(r.wall_s for r in runs) / statistics.median(r.wall_s for r in ours)
            seconds = [spread((getattr(run, kind) for run in runs), ".2f") for kind in ("wall_s", "cpu_s")]
            table.append([f"{file}, {name}", f"{rows:,}", *seconds, spread(r.peak_mib for r in runs), f"{ratio:.1f}x"])
    print_table(["", "rows", "wall s", "CPU s", "peak MiB", "time against streameval"], table)


def write(path, names, rows):
    """5% positives, and scores in full precision."""
    random = np.random.default_rng(0)
    schema = pa.schema({name: COLUMNS[name] for name in names})
    as_csv = partial(pa.csv.CSVWriter, write_options=pa.csv.WriteOptions(quoting_style="none"))
    with (as_csv if path.suffix == ".csv" else pa.parquet.ParquetWriter)(path, schema) as writer:
        for start in range(0, rows, CHUNK_ROWS):
            ids = np.arange(start, min(start + CHUNK_ROWS, rows))
            labels = (random.random(len(ids)) < 0.05).astype(np.int8)
            scores = 1 / (1 + np.exp(3 - 2 * labels - 1.5 * random.normal(size=len(ids))))
            columns = [1_700_000_000_000 + 50 * ids, pa.repeat("fraud", len(ids)), scores, labels]
            writer.write(pa.table(columns, list(COLUMNS)).select(names))
    return path


def check(rows, ours, theirs):
    if ours["positives"] + ours["negatives"] != rows:
        raise Failed(f"streameval did not count {rows:,} rows: {ours}")
    if abs(ours["roc_auc"] - theirs["roc_auc"]) > ours["roc_auc_error_bound"] + 1e-9:
        raise Failed(f"the AUCs differ: {ours['roc_auc']} and {theirs['roc_auc']}")
