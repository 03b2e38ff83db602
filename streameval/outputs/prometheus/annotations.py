"""What a notification says, as Go templates. Prometheus and Grafana differ only in how a template gets its facts.

Label values are users' text. They are quoted in a query, and escaped wherever a template prints them.
"""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

from streameval.outputs.findings import ALERT_LABELS
from streameval.outputs.prometheus.alerts import Alert
from streameval.outputs.prometheus.promql import gauge, of_findings, selector


class Fact(NamedTuple):
    """A variable of the templates: a part of the series that a query has for the alert."""

    query: str
    part: Literal["Value", "Labels"]


Lookup = Callable[[str, Fact], str]  # Gives the lines of a template that set a fact's variable.

# The rest of a finding's labels are its model's, once those that the scrape added are left out.
_FOR_EACH_MODEL_LABEL = """{{ range $name, $text := $labels -}}
{{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
"""
# A summary loses control characters, and those with which chat tools write links and mentions.
_WHERE_AND_WHEN = (
    """{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
{{ $where := "" }}{{ $word := " for " -}}\n"""
    + _FOR_EACH_MODEL_LABEL
    + r"""{{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
{{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
{{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
{{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}"""
)
# With `by.` before it, a field cannot be taken for one of the page's own keys, such as `from`.
_VIEW = (
    """/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}\n"""
    + _FOR_EACH_MODEL_LABEL
    + f"""{{{{ $field := reReplaceAll `^by_({"|".join(ALERT_LABELS)})$` "$1" $name -}}}}\n"""
    + """{{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
{{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
{{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
since={{ printf "%.0f" $since }}"""
)


def facts(alert: Alert) -> dict[str, Fact]:
    """What its notification needs beside $value and $labels, which are the alert's own."""
    if not alert.kind:
        return {}
    return {
        "baseline": Fact(of_findings("baseline", alert.kind.name), "Value"),
        "since": Fact(of_findings("since_timestamp_seconds", alert.kind.name), "Value"),
        "scrape": Fact(gauge("aggregator"), "Labels"),
        "replica": Fact(selector("finding", f'kind="{alert.kind.name}"'), "Labels"),
    }


def templates(alert: Alert, lookup: Lookup, page_url: str) -> dict[str, str]:
    """`page_url` may have places for labels of the aggregator's scrape, such as {instance}."""
    number = ".5g" if alert.kind and alert.kind.metric.endswith("second") else ".3f"
    summary = re.sub(
        r"{(\w+):?(.*?)}", lambda found: f'{{{{ printf "%{found[2] or number}" ${found[1]} }}}}', alert.summary
    )
    texts = {"summary": summary}
    if alert.kind:
        page = re.sub(r"{(\w+)}", r'{{ index $replica "\1" }}', page_url.rstrip("/"))
        texts = {"summary": summary + _WHERE_AND_WHEN, "page": page + _VIEW}
    known = {"value": Fact(alert.query, "Value"), "labels": Fact(alert.query, "Labels")} | facts(alert)
    return {
        name: "".join(lookup(*named) for named in known.items() if f"${named[0]}" in text) + text
        for name, text in texts.items()
    }
