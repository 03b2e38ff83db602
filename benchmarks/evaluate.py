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
from benchmarks.measure import STREAMEVAL, Failed, interleave, new_parser, print_table, spread, time_command

WRITERS = {"csv": pa.csv.CSVWriter, "parquet": pa.parquet.ParquetWriter}
PEER_NAMES = ("rapidstats", "scikit-learn")
CHUNK_ROWS = 1_000_000
TINY_ROWS = 1000


def main(argv):
    parser = new_parser(__name__, __doc__, WRITERS)
    parser.add_argument("--rows", type=int, default=20_000_000, help="also run at a tenth of this, and on a tiny file")
    args = parser.parse_args(argv)
    peer = python_peer("polars_auc", "polars", "rapidstats", "scikit-learn")
    table = []
    for format_ in args.only:
        with tempfile.TemporaryDirectory() as directory:
            cases = {}
            for rows in (TINY_ROWS, args.rows // 10, args.rows):
                path = write(Path(directory, f"{rows}.{format_}"), rows)
                cases[rows, "streameval"] = partial(time_command, [STREAMEVAL, "evaluate", path, "--format", "json"])
                for name in PEER_NAMES if rows != args.rows // 10 else ():
                    cases[rows, f"polars + {name}"] = partial(time_command, [*peer, path, name], cwd=PEERS.parents[1])
            results = interleave(cases, args.runs)
        for (rows, name), runs in results.items():
            ours = results[rows, "streameval"]
            check(rows, json.loads(ours[0].stdout), json.loads(runs[0].stdout))
            ratio = statistics.median(r.wall_s for r in runs) / statistics.median(r.wall_s for r in ours)
            seconds = [spread((getattr(run, kind) for run in runs), ".2f") for kind in ("wall_s", "cpu_s")]
            table.append(
                [f"{format_}, {name}", f"{rows:,}", *seconds, spread(r.peak_mib for r in runs), f"{ratio:.1f}x"]
            )
    print_table(["", "rows", "wall s", "CPU s", "peak MiB", "time against streameval"], table)


def write(path, rows):
    """An inference log: 5% positives, scores in full precision, and a time and a model that the peers need not read."""
    random = np.random.default_rng(0)
    schema = pa.schema({"timestamp": pa.int64(), "model": pa.string(), "score": pa.float64(), "label": pa.int8()})
    options = {"write_options": pa.csv.WriteOptions(quoting_style="none")} if path.suffix == ".csv" else {}
    with WRITERS[path.suffix[1:]](path, schema, **options) as writer:
        for start in range(0, rows, CHUNK_ROWS):
            ids = np.arange(start, min(start + CHUNK_ROWS, rows))
            labels = (random.random(len(ids)) < 0.05).astype(np.int8)
            scores = 1 / (1 + np.exp(3 - 2 * labels - 1.5 * random.normal(size=len(ids))))
            writer.write(
                pa.table([1_700_000_000_000 + 50 * ids, pa.repeat("fraud", len(ids)), scores, labels], schema=schema)
            )
    return path


def check(rows, ours, theirs):
    if ours["positives"] + ours["negatives"] != rows:
        raise Failed(f"streameval did not count {rows:,} rows: {ours}")
    if abs(ours["roc_auc"] - theirs["roc_auc"]) > ours["roc_auc_error_bound"] + 1e-9:
        raise Failed(f"the AUCs differ: {ours['roc_auc']} and {theirs['roc_auc']}")
