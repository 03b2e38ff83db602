"""FILE LIBRARY: read only the scores and labels with polars, and print their AUC alone."""

import json
import sys

import polars

path, library = sys.argv[1:]
frame = (polars.read_csv if path.endswith(".csv") else polars.read_parquet)(path, columns=["score", "label"])
if library == "rapidstats":
    from rapidstats.metrics import roc_auc
else:
    from sklearn.metrics import roc_auc_score as roc_auc
print(json.dumps({"roc_auc": roc_auc(frame["label"], frame["score"])}))
