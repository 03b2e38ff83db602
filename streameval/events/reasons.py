"""Why a record is not counted. Each reason is a value of the label `reason`."""

import numpy as np

from streameval.core.arrays import Ints, Mask
from streameval.core.windows.delta import TOO_MANY_SERIES

MAX_NAME_LENGTH = 200

Rejects = dict[str, Ints]  # The positions of the rejected rows or records, by reason.
Check = tuple[str, Mask]  # A reason, and the rows that it applies to.

# Worded to follow "rejected:" in a message; each ends with the remedy, where there is one.
REASONS = {
    "empty": "the payload is empty or null",
    "malformed": "the payload cannot be decoded",
    "needs_registry": "the payload is Avro or Protobuf with a schema ID; set --schema-registry",
    "unknown_schema": "the registry lacks its schema ID; check that --schema-registry is the producer's",
    "bad_schema": "its schema in the registry cannot be used; the log says why",
    "too_large": "the payload is over the size limit; raise --max-payload",
    "too_deep": "the payload is nested too deeply to decode: by tens of thousands of levels",
    "wrong_type": "the event or a mapped field has the wrong type; name a single value, such as scores[1]",
    "uneven_arrays": "the arrays that [*] runs over differ in length",
    "missing_score": "the score is missing; name its field with --score",
    "bad_score": "the score is not a finite number; check --score. Of an array, name one element, as in p[1], or "
    "give --classes. Debezium writes decimals in base64, such as JeQ=, unless its "
    "decimal.handling.mode is double or string",
    "missing_class": "the scores are not one for each class; check --classes and --score",
    "unknown_prediction": "the predicted class is missing or not a known label; check --predicted, --positive and "
    "--negative",
    "unknown_label": "the label is not a known value; set --positive, --negative, --unlabelled or --classes",
    "missing_time": "the time is missing; name its field with --time",
    "bad_time": "the time cannot be read, or can be read in several ways; check --time, or set --time-format to "
    "days (since 1970), excel, epoch, day-first, month-first or a format such as %d/%m/%y",
    "future_time": "the time is over an hour after its record's Kafka time (in a file, after now); "
    "check --time, its zone and the producer's clock",
    "missing_weight": "the weight is missing; check --weight",
    "bad_weight": "the weight is not a number from 0 to 1e12; check --weight",
    "bad_group": f"a --by value is over {MAX_NAME_LENGTH} characters, or is not valid Unicode",
    TOO_MANY_SERIES: "its model is new and the series limit is reached; raise --max-series, or check --by",
}


def added(rejects: Rejects, reason: str, positions: Ints) -> Rejects:
    return rejects | {reason: np.sort(np.concatenate([rejects.get(reason, positions[:0]), positions]))}
