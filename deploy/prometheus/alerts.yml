# Written by `streameval export`.
groups:
- name: streameval-quality
  rules:
  - alert: StreamevalScoresTied
    expr: max without (instance, pod, window) (streameval_finding_value{kind="scores_tied"})
    keep_firing_for: 5m
    for: 0s
    labels:
      severity: critical
    annotations:
      summary: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $baseline := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_baseline{%skind="scores_tied"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $baseline = .Value }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="scores_tied"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        Scores are tied, and AUC fell from {{ printf "%.3f" $baseline }} to {{ printf "%.3f" $value }}{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="scores_tied"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        http://127.0.0.1:9841/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $field := reReplaceAll `^by_(kind|severity|alertname)$` "$1" $name -}}
        {{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
        {{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
        {{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
        since={{ printf "%.0f" $since }}
      runbook: docs/alerts.md#streamevalscorestied
  - alert: StreamevalAucDropped
    expr: max without (instance, pod, window) (streameval_finding_value{kind="auc_dropped"})
    keep_firing_for: 5m
    for: 0s
    labels:
      severity: critical
    annotations:
      summary: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $baseline := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_baseline{%skind="auc_dropped"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $baseline = .Value }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="auc_dropped"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        AUC fell from {{ printf "%.3f" $baseline }} to {{ printf "%.3f" $value }}{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="auc_dropped"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        http://127.0.0.1:9841/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $field := reReplaceAll `^by_(kind|severity|alertname)$` "$1" $name -}}
        {{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
        {{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
        {{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
        since={{ printf "%.0f" $since }}
      runbook: docs/alerts.md#streamevalaucdropped
  - alert: StreamevalAucLow
    expr: max without (instance, pod, window) (streameval_finding_value{kind="auc_low"})
    keep_firing_for: 5m
    for: 0s
    labels:
      severity: critical
    annotations:
      summary: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $baseline := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_baseline{%skind="auc_low"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $baseline = .Value }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="auc_low"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        AUC is {{ printf "%.3f" $value }}, under the floor of {{ printf "%.3f" $baseline }},{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="auc_low"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        http://127.0.0.1:9841/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $field := reReplaceAll `^by_(kind|severity|alertname)$` "$1" $name -}}
        {{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
        {{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
        {{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
        since={{ printf "%.0f" $since }}
      runbook: docs/alerts.md#streamevalauclow
  - alert: StreamevalRecallDropped
    expr: max without (instance, pod, window) (streameval_finding_value{kind="recall_dropped"})
    keep_firing_for: 5m
    for: 0s
    labels:
      severity: critical
    annotations:
      summary: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $baseline := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_baseline{%skind="recall_dropped"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $baseline = .Value }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="recall_dropped"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        Recall fell from {{ printf "%.3f" $baseline }} to {{ printf "%.3f" $value }}{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="recall_dropped"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        http://127.0.0.1:9841/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $field := reReplaceAll `^by_(kind|severity|alertname)$` "$1" $name -}}
        {{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
        {{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
        {{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
        since={{ printf "%.0f" $since }}
      runbook: docs/alerts.md#streamevalrecalldropped
  - alert: StreamevalVolumeFell
    expr: max without (instance, pod, window) (streameval_finding_value{kind="volume_fell"})
    keep_firing_for: 5m
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $baseline := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_baseline{%skind="volume_fell"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $baseline = .Value }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="volume_fell"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        Events a second fell from {{ printf "%.5g" $baseline }} to {{ printf "%.5g" $value }}{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="volume_fell"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        http://127.0.0.1:9841/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $field := reReplaceAll `^by_(kind|severity|alertname)$` "$1" $name -}}
        {{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
        {{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
        {{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
        since={{ printf "%.0f" $since }}
      runbook: docs/alerts.md#streamevalvolumefell
  - alert: StreamevalLabelCoverageFell
    expr: max without (instance, pod, window) (streameval_finding_value{kind="label_coverage_fell"})
    keep_firing_for: 5m
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $baseline := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_baseline{%skind="label_coverage_fell"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $baseline = .Value }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="label_coverage_fell"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        Label coverage fell from {{ printf "%.3f" $baseline }} to {{ printf "%.3f" $value }}{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="label_coverage_fell"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        http://127.0.0.1:9841/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $field := reReplaceAll `^by_(kind|severity|alertname)$` "$1" $name -}}
        {{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
        {{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
        {{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
        since={{ printf "%.0f" $since }}
      runbook: docs/alerts.md#streamevallabelcoveragefell
  - alert: StreamevalAucMissing
    expr: max without (instance, pod, window) (streameval_finding_value{kind="auc_missing"})
    keep_firing_for: 5m
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $baseline := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_baseline{%skind="auc_missing"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $baseline = .Value }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="auc_missing"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        There is no AUC: the rarer class fell from {{ printf "%.5g" $baseline }} a second to {{ printf "%.5g" $value }}{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="auc_missing"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        http://127.0.0.1:9841/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $field := reReplaceAll `^by_(kind|severity|alertname)$` "$1" $name -}}
        {{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
        {{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
        {{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
        since={{ printf "%.0f" $since }}
      runbook: docs/alerts.md#streamevalaucmissing
  - alert: StreamevalBehindChampion
    expr: max without (instance, pod, window) (streameval_finding_value{kind="behind_champion"})
    keep_firing_for: 5m
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $baseline := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_baseline{%skind="behind_champion"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $baseline = .Value }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="behind_champion"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        AUC is {{ printf "%.3f" $value }}, behind the champion's {{ printf "%.3f" $baseline }},{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="behind_champion"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        http://127.0.0.1:9841/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $field := reReplaceAll `^by_(kind|severity|alertname)$` "$1" $name -}}
        {{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
        {{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
        {{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
        since={{ printf "%.0f" $since }}
      runbook: docs/alerts.md#streamevalbehindchampion
  - alert: StreamevalAucUnresolved
    expr: max without (instance, pod, window) (streameval_finding_value{kind="auc_unresolved"})
    keep_firing_for: 5m
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $baseline := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_baseline{%skind="auc_unresolved"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $baseline = .Value }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="auc_unresolved"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        AUC reads {{ printf "%.3f" $value }}, under the floor of {{ printf "%.3f" $baseline }}, with too many scores tied to be sure,{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="auc_unresolved"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        http://127.0.0.1:9841/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $field := reReplaceAll `^by_(kind|severity|alertname)$` "$1" $name -}}
        {{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
        {{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
        {{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
        since={{ printf "%.0f" $since }}
      runbook: docs/alerts.md#streamevalaucunresolved
  - alert: StreamevalMiscalibrated
    expr: max without (instance, pod, window) (streameval_finding_value{kind="miscalibrated"})
    keep_firing_for: 5m
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $baseline := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_baseline{%skind="miscalibrated"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $baseline = .Value }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="miscalibrated"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        Predicted over observed positives went from {{ printf "%.3f" $baseline }} to {{ printf "%.3f" $value }}{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="miscalibrated"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        http://127.0.0.1:9841/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $field := reReplaceAll `^by_(kind|severity|alertname)$` "$1" $name -}}
        {{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
        {{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
        {{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
        since={{ printf "%.0f" $since }}
      runbook: docs/alerts.md#streamevalmiscalibrated
  - alert: StreamevalScoreDrift
    expr: max without (instance, pod, window) (streameval_finding_value{kind="score_drift"})
    keep_firing_for: 5m
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="score_drift"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        Scores have drifted, with a PSI of {{ printf "%.3f" $value }},{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="score_drift"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        http://127.0.0.1:9841/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $field := reReplaceAll `^by_(kind|severity|alertname)$` "$1" $name -}}
        {{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
        {{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
        {{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
        since={{ printf "%.0f" $since }}
      runbook: docs/alerts.md#streamevalscoredrift
  - alert: StreamevalEstimatedAucDropped
    expr: max without (instance, pod, window) (streameval_finding_value{kind="estimated_auc_dropped"})
    keep_firing_for: 5m
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $baseline := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_baseline{%skind="estimated_auc_dropped"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $baseline = .Value }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="estimated_auc_dropped"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        Estimated AUC fell from {{ printf "%.3f" $baseline }} to {{ printf "%.3f" $value }}{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
        {{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
        {{ $since := 0.0 }}{{ range query (printf `max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{%skind="estimated_auc_dropped"})` $matchers) -}}
        {{ if eq (printf "%q" .Labels) (printf "%q" $labels) }}{{ $since = .Value }}{{ end }}{{ end -}}
        {{ $scrape := $labels }}{{ range query `max without (instance, pod) (streameval_aggregator)` -}}
        {{ if and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor) }}{{ $scrape = .Labels }}{{ end }}{{ end -}}
        http://127.0.0.1:9841/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $field := reReplaceAll `^by_(kind|severity|alertname)$` "$1" $name -}}
        {{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
        {{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
        {{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
        since={{ printf "%.0f" $since }}
      runbook: docs/alerts.md#streamevalestimatedaucdropped
- name: streameval-pipeline
  rules:
  - alert: StreamevalNoAggregator
    expr: |-
      max by (job, monitor) (streameval_aggregator) == 0
      or (max by (job) (max_over_time(streameval_aggregator[1d]))
        unless max by (job) (streameval_aggregator))
      or absent_over_time(streameval_aggregator[1d])
    keep_firing_for: 5m
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: No replica is exporting results
      runbook: docs/alerts.md#streamevalnoaggregator
  - alert: StreamevalMonitorFailing
    expr: |-
      sum by (job, monitor) (increase(streameval_failures_total[10m])) > 1
      and max by (job, monitor) (max_over_time(streameval_aggregator[5m])) == 1
    keep_firing_for: 5m
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: The monitor has failed {{ printf "%.0f" $value }} times in 10 minutes
      runbook: docs/alerts.md#streamevalmonitorfailing
  - alert: StreamevalLagging
    expr: max by (job, monitor) (avg_over_time(streameval_caught_up[5m])) < 0.5
    keep_firing_for: 5m
    for: 15m
    labels:
      severity: critical
    annotations:
      summary: Results are behind the input, so quality alerts are held back
      runbook: docs/alerts.md#streamevallagging
  - alert: StreamevalRejectsHigh
    expr: |-
      sum by (job, monitor) (increase(streameval_rejected_records_total[5m])) / (sum by (job, monitor) (increase(streameval_events_read_total[5m]))) > 0.01
      and sum by (job, monitor) (increase(streameval_rejected_records_total[5m])) >= 10
      or sum by (job, monitor) (increase(streameval_join_rejected_records_total[5m])) / (sum by (job, monitor) (increase(streameval_join_events_total[5m]))) > 0.01
      and sum by (job, monitor) (increase(streameval_join_rejected_records_total[5m])) >= 10
    keep_firing_for: 5m
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: A share of {{ printf "%.3f" $value }} of the events is rejected
      runbook: docs/alerts.md#streamevalrejectshigh
  - alert: StreamevalSeriesNearLimit
    expr: max by (job, monitor) (streameval_series / streameval_series_limit) > 0.8
    keep_firing_for: 5m
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: A share of {{ printf "%.2f" $value }} of the series limit is in use
      runbook: docs/alerts.md#streamevalseriesnearlimit
  - alert: StreamevalDeltasSkipped
    expr: |-
      max by (job, monitor, reason) (streameval_skipped_deltas_total) > 0
      unless max by (job, monitor, reason) (streameval_skipped_deltas_total) == last_over_time(max by (job, monitor, reason) (streameval_skipped_deltas_total)[7d:15m] offset 30m)
    keep_firing_for: 5m
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: 'Records on the delta topic were skipped: {{ printf "%.0f" $value }} so far'
      runbook: docs/alerts.md#streamevaldeltasskipped
  - alert: StreamevalRecordsLost
    expr: |-
      max by (job, monitor) (streameval_lost_records_total) > 0
      unless max by (job, monitor) (streameval_lost_records_total) == last_over_time(max by (job, monitor) (streameval_lost_records_total)[7d:15m] offset 30m)
      or sum by (job, monitor) (streameval_join_lost_records_total > 0 unless streameval_join_lost_records_total == streameval_join_lost_records_total offset 30m)
    keep_firing_for: 5m
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: 'Input was deleted before it was counted: {{ printf "%.0f" $value }} records so far'
      runbook: docs/alerts.md#streamevalrecordslost
  - alert: StreamevalSnapshotStale
    expr: min by (job, monitor) (streameval_snapshot_age_seconds) > 600
    keep_firing_for: 5m
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: The state was last stored {{ printf "%.0f" $value }} seconds ago
      runbook: docs/alerts.md#streamevalsnapshotstale
  - alert: StreamevalHistoryUnreadable
    expr: max by (job, monitor) (streameval_history_readable) == 0
    keep_firing_for: 5m
    for: 15m
    labels:
      severity: critical
    annotations:
      summary: The usual levels cannot be read from history, so quality alerts may be held back
      runbook: docs/alerts.md#streamevalhistoryunreadable
  - alert: StreamevalHistoryLost
    expr: |-
      max by (job, monitor) (streameval_history_lost_seconds) > last_over_time(max by (job, monitor) (streameval_history_lost_seconds)[7d:15m] offset 30m)
      or max by (job, monitor) (streameval_history_start_timestamp_seconds) - last_over_time(max by (job, monitor) (streameval_history_start_timestamp_seconds)[7d:15m] offset 30m) > 2 * 86400
      and max by (job, monitor) (streameval_history_bytes) < last_over_time(max by (job, monitor) (streameval_history_bytes)[7d:15m] offset 30m) / 2
    keep_firing_for: 5m
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: Some of the stored history is lost
      runbook: docs/alerts.md#streamevalhistorylost
  - alert: StreamevalJoinLabelsLagging
    expr: sum by (job, monitor) (streameval_join_lag_records{input="labels"}) > clamp_min(sum by (job, monitor) (increase(streameval_join_matched_total[5m])) + sum by (job, monitor) (increase(streameval_join_orphan_labels_total[5m])), 100)
    keep_firing_for: 5m
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: The join is {{ printf "%.0f" $value }} records behind its labels
      runbook: docs/alerts.md#streamevaljoinlabelslagging
  - alert: StreamevalJoinOrphansHigh
    expr: |-
      sum by (job, monitor) (increase(streameval_join_orphan_labels_total[5m])) / (sum by (job, monitor) (increase(streameval_join_matched_total[5m])) + sum by (job, monitor) (increase(streameval_join_orphan_labels_total[5m]))) > 0.1
      and sum by (job, monitor) (increase(streameval_join_orphan_labels_total[5m])) >= 10
    keep_firing_for: 5m
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: A share of {{ printf "%.3f" $value }} of the labels finds no prediction
      runbook: docs/alerts.md#streamevaljoinorphanshigh
