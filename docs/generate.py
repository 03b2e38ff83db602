"""Writes the reference pages from the tables in the source: `python -m docs.generate`."""

from pathlib import Path

from streameval.cli.parser import COMMANDS
from streameval.config.options import OPTIONS, flag
from streameval.core.metrics import table as metrics
from streameval.core.metrics.curves import FIXED_CURVES
from streameval.events.reasons import REASONS
from streameval.fleet.hosted import FLEET_HELP
from streameval.monitor import health
from streameval.outputs.prometheus import gauges

NOTICE = "<!-- Made by `python -m docs.generate`. Edit that script or the tables that it reads. -->\n"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def of(found):
    rows = [[f"`{m.name}`", m.help, m.formula, "yes" if m.lean else ""] for m in found]
    return table(["Name", "Meaning", "Formula", "In the default scrape"], rows)


def metrics_page():
    others = {"events": "`class`", "confusion": "`threshold`, `cell`"}
    others["confusion_matrix"] = "`class`, `predicted`; model totals with `--classes` only"
    others |= {curve.name: f"`{curve.label}`; model totals only" for curve in FIXED_CURVES}
    others |= dict.fromkeys([gauges.WINDOW_START, gauges.WINDOW_END], "only `window`")
    counts = [[f"`{gauges.PREFIX}{name}`", gauges.HELP[name], labels] for name, labels in others.items()]
    counts += [[f"`{gauges.SEGMENT_PREFIX}{name}`", text, ""] for name, text in gauges.COMPLETENESS.items()]
    reasons = [[f"`{reason}`", text.replace("*", "&ast;")] for reason, text in REASONS.items()]
    return f"""# Metrics
{NOTICE}
A metric has one name: in JSON and the Python API as it stands here, and in Prometheus after `{gauges.PREFIX}` for a
model's total or `{gauges.SEGMENT_PREFIX}` for a segment. JSON always has them all. `--metric NAME` or `--metric all`
adds to the default scrape.

The three `*_by_count` metrics are the exception. Their gauges end in `_by_count_ratio`, since Prometheus keeps `_count`
for histograms. They are exported only for a window in which a labelled event weighs other than 1: elsewhere they would
repeat their twins.

P and N are the weights of the positives and negatives. An undefined value is `null` in JSON and absent from
Prometheus. A measure that needs probabilities is undefined for a window that holds a score outside [0, 1].

Gauges carry `window` and the `--by` fields as labels, and for a segment also `segment` and `value`. A field's name is
put in snake case (`meta.modelName` is `meta_model_name`), and gets `by_` in front if the label is taken (`by_job`).

## Of a window

{of(metrics.OF_WINDOW)}

## At a threshold

These carry the label `threshold`. An event is flagged when `score >= threshold`.

{of([*metrics.OF_THRESHOLD, *metrics.OF_THRESHOLD_NOISE])}

## Against a champion

With `--champion model=NAME`, each other model is compared with that one, on the same window and segment. A champion
that matches no model is an error in `evaluate`, `replay` and `query`, and a warning in `run`, where it may yet come.

With further `--by` fields, the champion can be several models. Of those with events in the window, a challenger faces
the one that shares the most of its other values, and of equals the one with the most labelled events. So `region=eu`
meets `region=eu`, and a challenger with a version of its own meets the champion's busiest version. To fix the choice,
add `--champion version=7`. JSON names the model under `champion`, and so do the table and the page.

Where both scores come in one event, or share an `--id` in files, the interval is [paired](method.md#paired-comparison).
Otherwise it assumes independent samples, as in a traffic split, and is wider than it need be if both models did score
the same events. `all` is a common period only if both began together.

{of(metrics.OF_CONTEST)}

## Over time

See [periods](periods.md). The change needs `--compare`.

{of([metrics.LABELS_PENDING, *metrics.OF_CHANGE])}

## Of several classes

With [`--classes`](classes.md#classes), each class has the other metrics, with the label `target`. These sum them up.

{of(metrics.OF_CLASSES)}

## Before labels come

With a `--reference`; see [drift](drift.md).

{of([*metrics.OF_DRIFT, *metrics.OF_ESTIMATE])}

## Counts, curves and bounds

Class totals count events; the counts of the confusion matrix are weighted.

{table(["Gauge", "Meaning", "Further labels"], counts)}

## Health

Every replica exports the first four, and `process_cpu_seconds_total` and `process_resident_memory_bytes` for all its
processes together. Only the aggregator exports the rest.

{table(["Name", "Meaning"], [[f"`{gauges.PREFIX}{name}`", text] for name, text in health.HELP.items()])}

In a [fleet](fleet.md), every series but those of the processes has the label `monitor`, and there are two more.

{table(["Name", "Meaning"], [[f"`{gauges.PREFIX}{name}`", text] for name, text in FLEET_HELP.items()])}

## Reasons for rejection

{table(["`reason`", "Cause and remedy"], reasons)}
"""


def options_page():
    def row(name, option):
        commands = ", ".join(command.name for command in COMMANDS if name in command.options)
        return [f"`{f'{flag(name)} {option.metavar}'.strip()}`", option.described.replace("*", "&ast;"), commands]

    sections = "\n\n".join(
        f"## {section[0].upper()}{section[1:]}\n\n"
        + table(["Option", "Meaning", "Commands"], [row(n, o) for n, o in OPTIONS.items() if o.section == section])
        for section in dict.fromkeys(option.section for option in OPTIONS.values())
    )
    return f"""# Commands and options
{NOTICE}
{table(["Command", "Job"], [[f"`streameval {command.name}`", command.help] for command in COMMANDS])}

Results go to stdout; logs, progress and rejects go to stderr. The exit status is 0 when done, 1 on a failure, 2
for wrong usage or configuration, and 3 when a `--fail-if` holds.

Every option is also a variable and a key in a TOML file (`--config FILE` or `STREAMEVAL_CONFIG`). Flags win, then
variables. An unknown name is an error; one that belongs to another command is ignored, so commands can share a file.
One file can describe [a fleet](fleet.md) of monitors.

```toml
brokers = "kafka:9092"                 # --brokers, STREAMEVAL_BROKERS
topic = "scores"
segment = ["country", "device"]        # STREAMEVAL_SEGMENT=country,device
threshold = [0.5, "model=fraud:0.9"]   # a model's own thresholds replace the general ones; join fields with &

[kafka]                                # adds up across sources
"security.protocol" = "ssl"            # --kafka security.protocol=ssl, STREAMEVAL_KAFKA_SECURITY_PROTOCOL
```

Durations are written like `500ms`, `30s`, `5m`, `1h30m`, `7d` or `2w`, and shares like `0.05` or `5%`. A time is
ISO 8601 (in `--time-zone` unless it names its own), `now`, or a duration meaning that long ago.

{sections}
"""


PAGES = {"metrics.md": metrics_page, "options.md": options_page}

if __name__ == "__main__":
    for file_name, page in PAGES.items():
        Path(__file__).with_name(file_name).write_text(page())
