# Written by `streameval export`.
apiVersion: 1
groups:
- name: streameval-quality
  folder: streameval
  interval: 1m
  rules:
  - uid: streameval-scorestied
    title: StreamevalScoresTied
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: max without (instance, pod, window) (streameval_finding_value{kind="scores_tied"})
        instant: true
        range: false
    - refId: baseline
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: baseline
        expr: max without (instance, pod, window) (streameval_finding_baseline{kind="scores_tied"})
        instant: true
        range: false
    - refId: since
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: since
        expr: max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{kind="scores_tied"})
        instant: true
        range: false
    - refId: scrape
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: scrape
        expr: max without (instance, pod) (streameval_aggregator)
        instant: true
        range: false
    - refId: replica
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: replica
        expr: streameval_finding{kind="scores_tied"}
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 0s
    labels:
      severity: critical
    annotations:
      summary: |-
        {{ $value := $values.A.Value -}}
        {{ $labels := $values.A.Labels -}}
        {{ $baseline := $values.baseline.Value -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
        Scores are tied, and AUC fell from {{ printf "%.3f" $baseline }} to {{ printf "%.3f" $value }}{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $labels := $values.A.Labels -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
        http://127.0.0.1:9841/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $field := reReplaceAll `^by_(kind|severity|alertname)$` "$1" $name -}}
        {{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
        {{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
        {{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
        since={{ printf "%.0f" $since }}
      runbook: docs/alerts.md#streamevalscorestied
  - uid: streameval-aucdropped
    title: StreamevalAucDropped
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: max without (instance, pod, window) (streameval_finding_value{kind="auc_dropped"})
        instant: true
        range: false
    - refId: baseline
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: baseline
        expr: max without (instance, pod, window) (streameval_finding_baseline{kind="auc_dropped"})
        instant: true
        range: false
    - refId: since
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: since
        expr: max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{kind="auc_dropped"})
        instant: true
        range: false
    - refId: scrape
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: scrape
        expr: max without (instance, pod) (streameval_aggregator)
        instant: true
        range: false
    - refId: replica
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: replica
        expr: streameval_finding{kind="auc_dropped"}
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 0s
    labels:
      severity: critical
    annotations:
      summary: |-
        {{ $value := $values.A.Value -}}
        {{ $labels := $values.A.Labels -}}
        {{ $baseline := $values.baseline.Value -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
        AUC fell from {{ printf "%.3f" $baseline }} to {{ printf "%.3f" $value }}{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $labels := $values.A.Labels -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
        http://127.0.0.1:9841/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $field := reReplaceAll `^by_(kind|severity|alertname)$` "$1" $name -}}
        {{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
        {{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
        {{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
        since={{ printf "%.0f" $since }}
      runbook: docs/alerts.md#streamevalaucdropped
  - uid: streameval-auclow
    title: StreamevalAucLow
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: max without (instance, pod, window) (streameval_finding_value{kind="auc_low"})
        instant: true
        range: false
    - refId: baseline
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: baseline
        expr: max without (instance, pod, window) (streameval_finding_baseline{kind="auc_low"})
        instant: true
        range: false
    - refId: since
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: since
        expr: max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{kind="auc_low"})
        instant: true
        range: false
    - refId: scrape
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: scrape
        expr: max without (instance, pod) (streameval_aggregator)
        instant: true
        range: false
    - refId: replica
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: replica
        expr: streameval_finding{kind="auc_low"}
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 0s
    labels:
      severity: critical
    annotations:
      summary: |-
        {{ $value := $values.A.Value -}}
        {{ $labels := $values.A.Labels -}}
        {{ $baseline := $values.baseline.Value -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
        AUC is {{ printf "%.3f" $value }}, under the floor of {{ printf "%.3f" $baseline }},{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $labels := $values.A.Labels -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
        http://127.0.0.1:9841/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $field := reReplaceAll `^by_(kind|severity|alertname)$` "$1" $name -}}
        {{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
        {{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
        {{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
        since={{ printf "%.0f" $since }}
      runbook: docs/alerts.md#streamevalauclow
  - uid: streameval-recalldropped
    title: StreamevalRecallDropped
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: max without (instance, pod, window) (streameval_finding_value{kind="recall_dropped"})
        instant: true
        range: false
    - refId: baseline
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: baseline
        expr: max without (instance, pod, window) (streameval_finding_baseline{kind="recall_dropped"})
        instant: true
        range: false
    - refId: since
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: since
        expr: max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{kind="recall_dropped"})
        instant: true
        range: false
    - refId: scrape
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: scrape
        expr: max without (instance, pod) (streameval_aggregator)
        instant: true
        range: false
    - refId: replica
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: replica
        expr: streameval_finding{kind="recall_dropped"}
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 0s
    labels:
      severity: critical
    annotations:
      summary: |-
        {{ $value := $values.A.Value -}}
        {{ $labels := $values.A.Labels -}}
        {{ $baseline := $values.baseline.Value -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
        Recall fell from {{ printf "%.3f" $baseline }} to {{ printf "%.3f" $value }}{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $labels := $values.A.Labels -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
        http://127.0.0.1:9841/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $field := reReplaceAll `^by_(kind|severity|alertname)$` "$1" $name -}}
        {{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
        {{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
        {{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
        since={{ printf "%.0f" $since }}
      runbook: docs/alerts.md#streamevalrecalldropped
  - uid: streameval-volumefell
    title: StreamevalVolumeFell
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: max without (instance, pod, window) (streameval_finding_value{kind="volume_fell"})
        instant: true
        range: false
    - refId: baseline
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: baseline
        expr: max without (instance, pod, window) (streameval_finding_baseline{kind="volume_fell"})
        instant: true
        range: false
    - refId: since
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: since
        expr: max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{kind="volume_fell"})
        instant: true
        range: false
    - refId: scrape
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: scrape
        expr: max without (instance, pod) (streameval_aggregator)
        instant: true
        range: false
    - refId: replica
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: replica
        expr: streameval_finding{kind="volume_fell"}
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $value := $values.A.Value -}}
        {{ $labels := $values.A.Labels -}}
        {{ $baseline := $values.baseline.Value -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
        Events a second fell from {{ printf "%.5g" $baseline }} to {{ printf "%.5g" $value }}{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $labels := $values.A.Labels -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
        http://127.0.0.1:9841/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $field := reReplaceAll `^by_(kind|severity|alertname)$` "$1" $name -}}
        {{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
        {{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
        {{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
        since={{ printf "%.0f" $since }}
      runbook: docs/alerts.md#streamevalvolumefell
  - uid: streameval-labelcoveragefell
    title: StreamevalLabelCoverageFell
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: max without (instance, pod, window) (streameval_finding_value{kind="label_coverage_fell"})
        instant: true
        range: false
    - refId: baseline
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: baseline
        expr: max without (instance, pod, window) (streameval_finding_baseline{kind="label_coverage_fell"})
        instant: true
        range: false
    - refId: since
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: since
        expr: max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{kind="label_coverage_fell"})
        instant: true
        range: false
    - refId: scrape
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: scrape
        expr: max without (instance, pod) (streameval_aggregator)
        instant: true
        range: false
    - refId: replica
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: replica
        expr: streameval_finding{kind="label_coverage_fell"}
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $value := $values.A.Value -}}
        {{ $labels := $values.A.Labels -}}
        {{ $baseline := $values.baseline.Value -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
        Label coverage fell from {{ printf "%.3f" $baseline }} to {{ printf "%.3f" $value }}{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $labels := $values.A.Labels -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
        http://127.0.0.1:9841/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $field := reReplaceAll `^by_(kind|severity|alertname)$` "$1" $name -}}
        {{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
        {{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
        {{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
        since={{ printf "%.0f" $since }}
      runbook: docs/alerts.md#streamevallabelcoveragefell
  - uid: streameval-aucmissing
    title: StreamevalAucMissing
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: max without (instance, pod, window) (streameval_finding_value{kind="auc_missing"})
        instant: true
        range: false
    - refId: baseline
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: baseline
        expr: max without (instance, pod, window) (streameval_finding_baseline{kind="auc_missing"})
        instant: true
        range: false
    - refId: since
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: since
        expr: max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{kind="auc_missing"})
        instant: true
        range: false
    - refId: scrape
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: scrape
        expr: max without (instance, pod) (streameval_aggregator)
        instant: true
        range: false
    - refId: replica
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: replica
        expr: streameval_finding{kind="auc_missing"}
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $value := $values.A.Value -}}
        {{ $labels := $values.A.Labels -}}
        {{ $baseline := $values.baseline.Value -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
        There is no AUC: the rarer class fell from {{ printf "%.5g" $baseline }} a second to {{ printf "%.5g" $value }}{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $labels := $values.A.Labels -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
        http://127.0.0.1:9841/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $field := reReplaceAll `^by_(kind|severity|alertname)$` "$1" $name -}}
        {{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
        {{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
        {{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
        since={{ printf "%.0f" $since }}
      runbook: docs/alerts.md#streamevalaucmissing
  - uid: streameval-behindchampion
    title: StreamevalBehindChampion
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: max without (instance, pod, window) (streameval_finding_value{kind="behind_champion"})
        instant: true
        range: false
    - refId: baseline
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: baseline
        expr: max without (instance, pod, window) (streameval_finding_baseline{kind="behind_champion"})
        instant: true
        range: false
    - refId: since
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: since
        expr: max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{kind="behind_champion"})
        instant: true
        range: false
    - refId: scrape
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: scrape
        expr: max without (instance, pod) (streameval_aggregator)
        instant: true
        range: false
    - refId: replica
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: replica
        expr: streameval_finding{kind="behind_champion"}
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $value := $values.A.Value -}}
        {{ $labels := $values.A.Labels -}}
        {{ $baseline := $values.baseline.Value -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
        AUC is {{ printf "%.3f" $value }}, behind the champion's {{ printf "%.3f" $baseline }},{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $labels := $values.A.Labels -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
        http://127.0.0.1:9841/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $field := reReplaceAll `^by_(kind|severity|alertname)$` "$1" $name -}}
        {{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
        {{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
        {{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
        since={{ printf "%.0f" $since }}
      runbook: docs/alerts.md#streamevalbehindchampion
  - uid: streameval-aucunresolved
    title: StreamevalAucUnresolved
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: max without (instance, pod, window) (streameval_finding_value{kind="auc_unresolved"})
        instant: true
        range: false
    - refId: baseline
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: baseline
        expr: max without (instance, pod, window) (streameval_finding_baseline{kind="auc_unresolved"})
        instant: true
        range: false
    - refId: since
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: since
        expr: max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{kind="auc_unresolved"})
        instant: true
        range: false
    - refId: scrape
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: scrape
        expr: max without (instance, pod) (streameval_aggregator)
        instant: true
        range: false
    - refId: replica
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: replica
        expr: streameval_finding{kind="auc_unresolved"}
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $value := $values.A.Value -}}
        {{ $labels := $values.A.Labels -}}
        {{ $baseline := $values.baseline.Value -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
        AUC reads {{ printf "%.3f" $value }}, under the floor of {{ printf "%.3f" $baseline }}, with too many scores tied to be sure,{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $labels := $values.A.Labels -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
        http://127.0.0.1:9841/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $field := reReplaceAll `^by_(kind|severity|alertname)$` "$1" $name -}}
        {{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
        {{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
        {{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
        since={{ printf "%.0f" $since }}
      runbook: docs/alerts.md#streamevalaucunresolved
  - uid: streameval-miscalibrated
    title: StreamevalMiscalibrated
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: max without (instance, pod, window) (streameval_finding_value{kind="miscalibrated"})
        instant: true
        range: false
    - refId: baseline
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: baseline
        expr: max without (instance, pod, window) (streameval_finding_baseline{kind="miscalibrated"})
        instant: true
        range: false
    - refId: since
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: since
        expr: max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{kind="miscalibrated"})
        instant: true
        range: false
    - refId: scrape
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: scrape
        expr: max without (instance, pod) (streameval_aggregator)
        instant: true
        range: false
    - refId: replica
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: replica
        expr: streameval_finding{kind="miscalibrated"}
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $value := $values.A.Value -}}
        {{ $labels := $values.A.Labels -}}
        {{ $baseline := $values.baseline.Value -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
        Predicted over observed positives went from {{ printf "%.3f" $baseline }} to {{ printf "%.3f" $value }}{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $labels := $values.A.Labels -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
        http://127.0.0.1:9841/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $field := reReplaceAll `^by_(kind|severity|alertname)$` "$1" $name -}}
        {{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
        {{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
        {{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
        since={{ printf "%.0f" $since }}
      runbook: docs/alerts.md#streamevalmiscalibrated
  - uid: streameval-scoredrift
    title: StreamevalScoreDrift
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: max without (instance, pod, window) (streameval_finding_value{kind="score_drift"})
        instant: true
        range: false
    - refId: baseline
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: baseline
        expr: max without (instance, pod, window) (streameval_finding_baseline{kind="score_drift"})
        instant: true
        range: false
    - refId: since
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: since
        expr: max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{kind="score_drift"})
        instant: true
        range: false
    - refId: scrape
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: scrape
        expr: max without (instance, pod) (streameval_aggregator)
        instant: true
        range: false
    - refId: replica
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: replica
        expr: streameval_finding{kind="score_drift"}
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $value := $values.A.Value -}}
        {{ $labels := $values.A.Labels -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
        Scores have drifted, with a PSI of {{ printf "%.3f" $value }},{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $labels := $values.A.Labels -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
        http://127.0.0.1:9841/#{{ with index $labels "monitor" }}monitor={{ urlquery . }}&{{ end -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $field := reReplaceAll `^by_(kind|severity|alertname)$` "$1" $name -}}
        {{ if not (eq $name "model" "target") }}by.{{ end }}{{ $field }}={{ urlquery $text }}&{{ end }}{{ end -}}
        {{ with index $labels "segment" }}segment={{ urlquery . }}&value={{ urlquery (index $labels "value") }}&{{ end -}}
        {{ with index $labels "threshold" }}threshold={{ urlquery . }}&{{ end -}}
        since={{ printf "%.0f" $since }}
      runbook: docs/alerts.md#streamevalscoredrift
  - uid: streameval-estimatedaucdropped
    title: StreamevalEstimatedAucDropped
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: max without (instance, pod, window) (streameval_finding_value{kind="estimated_auc_dropped"})
        instant: true
        range: false
    - refId: baseline
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: baseline
        expr: max without (instance, pod, window) (streameval_finding_baseline{kind="estimated_auc_dropped"})
        instant: true
        range: false
    - refId: since
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: since
        expr: max without (instance, pod, window) (streameval_finding_since_timestamp_seconds{kind="estimated_auc_dropped"})
        instant: true
        range: false
    - refId: scrape
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: scrape
        expr: max without (instance, pod) (streameval_aggregator)
        instant: true
        range: false
    - refId: replica
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: replica
        expr: streameval_finding{kind="estimated_auc_dropped"}
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $value := $values.A.Value -}}
        {{ $labels := $values.A.Labels -}}
        {{ $baseline := $values.baseline.Value -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
        Estimated AUC fell from {{ printf "%.3f" $baseline }} to {{ printf "%.3f" $value }}{{ with index $labels "threshold" }} at threshold {{ . }}{{ end -}}
        {{ $where := "" }}{{ $word := " for " -}}
        {{ range $name, $text := $labels -}}
        {{ if not (or (eq $name "kind" "threshold" "segment" "value") (index $scrape $name)) -}}
        {{ $where = print $where $word $name "=" $text }}{{ $word = ", " }}{{ end }}{{ end -}}
        {{ with index $labels "segment" }}{{ $where = print $where " in " . "=" (index $labels "value") }}{{ end -}}
        {{ reReplaceAll `[\pC<>\[\]]` "?" $where }}{{ with index $labels "monitor" }} on monitor {{ . }}{{ end -}}
        {{ (toTime $since).Format " since 2006-01-02 15:04 MST" }}
      page: |-
        {{ $labels := $values.A.Labels -}}
        {{ $since := $values.since.Value -}}
        {{ $scrape := $values.scrape.Labels -}}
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
  folder: streameval
  interval: 1m
  rules:
  - uid: streameval-noaggregator
    title: StreamevalNoAggregator
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          max by (job, monitor) (streameval_aggregator) == 0
          or (max by (job) (max_over_time(streameval_aggregator[1d]))
            unless max by (job) (streameval_aggregator))
          or absent_over_time(streameval_aggregator[1d])
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: No replica is exporting results
      runbook: docs/alerts.md#streamevalnoaggregator
  - uid: streameval-monitorfailing
    title: StreamevalMonitorFailing
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          sum by (job, monitor) (increase(streameval_failures_total[10m])) > 1
          and max by (job, monitor) (max_over_time(streameval_aggregator[5m])) == 1
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $value := $values.A.Value -}}
        The monitor has failed {{ printf "%.0f" $value }} times in 10 minutes
      runbook: docs/alerts.md#streamevalmonitorfailing
  - uid: streameval-lagging
    title: StreamevalLagging
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: max by (job, monitor) (avg_over_time(streameval_caught_up[5m])) < 0.5
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 15m
    labels:
      severity: critical
    annotations:
      summary: Results are behind the input, so quality alerts are held back
      runbook: docs/alerts.md#streamevallagging
  - uid: streameval-rejectshigh
    title: StreamevalRejectsHigh
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          sum by (job, monitor) (increase(streameval_rejected_records_total[5m])) / (sum by (job, monitor) (increase(streameval_events_read_total[5m]))) > 0.01
          and sum by (job, monitor) (increase(streameval_rejected_records_total[5m])) >= 10
          or sum by (job, monitor) (increase(streameval_join_rejected_records_total[5m])) / (sum by (job, monitor) (increase(streameval_join_events_total[5m]))) > 0.01
          and sum by (job, monitor) (increase(streameval_join_rejected_records_total[5m])) >= 10
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $value := $values.A.Value -}}
        A share of {{ printf "%.3f" $value }} of the events is rejected
      runbook: docs/alerts.md#streamevalrejectshigh
  - uid: streameval-seriesnearlimit
    title: StreamevalSeriesNearLimit
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: max by (job, monitor) (streameval_series / streameval_series_limit) > 0.8
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $value := $values.A.Value -}}
        A share of {{ printf "%.2f" $value }} of the series limit is in use
      runbook: docs/alerts.md#streamevalseriesnearlimit
  - uid: streameval-deltasskipped
    title: StreamevalDeltasSkipped
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          max by (job, monitor, reason) (streameval_skipped_deltas_total) > 0
          unless max by (job, monitor, reason) (streameval_skipped_deltas_total) == last_over_time(max by (job, monitor, reason) (streameval_skipped_deltas_total)[7d:15m] offset 30m)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $value := $values.A.Value -}}
        Records on the delta topic were skipped: {{ printf "%.0f" $value }} so far
      runbook: docs/alerts.md#streamevaldeltasskipped
  - uid: streameval-recordslost
    title: StreamevalRecordsLost
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          max by (job, monitor) (streameval_lost_records_total) > 0
          unless max by (job, monitor) (streameval_lost_records_total) == last_over_time(max by (job, monitor) (streameval_lost_records_total)[7d:15m] offset 30m)
          or sum by (job, monitor) (streameval_join_lost_records_total > 0 unless streameval_join_lost_records_total == streameval_join_lost_records_total offset 30m)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $value := $values.A.Value -}}
        Input was deleted before it was counted: {{ printf "%.0f" $value }} records so far
      runbook: docs/alerts.md#streamevalrecordslost
  - uid: streameval-snapshotstale
    title: StreamevalSnapshotStale
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: min by (job, monitor) (streameval_snapshot_age_seconds) > 600
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $value := $values.A.Value -}}
        The state was last stored {{ printf "%.0f" $value }} seconds ago
      runbook: docs/alerts.md#streamevalsnapshotstale
  - uid: streameval-historyunreadable
    title: StreamevalHistoryUnreadable
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: max by (job, monitor) (streameval_history_readable) == 0
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 15m
    labels:
      severity: critical
    annotations:
      summary: The usual levels cannot be read from history, so quality alerts may be held back
      runbook: docs/alerts.md#streamevalhistoryunreadable
  - uid: streameval-historylost
    title: StreamevalHistoryLost
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          max by (job, monitor) (streameval_history_lost_seconds) > last_over_time(max by (job, monitor) (streameval_history_lost_seconds)[7d:15m] offset 30m)
          or max by (job, monitor) (streameval_history_start_timestamp_seconds) - last_over_time(max by (job, monitor) (streameval_history_start_timestamp_seconds)[7d:15m] offset 30m) > 2 * 86400
          and max by (job, monitor) (streameval_history_bytes) < last_over_time(max by (job, monitor) (streameval_history_bytes)[7d:15m] offset 30m) / 2
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: Some of the stored history is lost
      runbook: docs/alerts.md#streamevalhistorylost
  - uid: streameval-joinlabelslagging
    title: StreamevalJoinLabelsLagging
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: sum by (job, monitor) (streameval_join_lag_records{input="labels"}) > clamp_min(sum by (job, monitor) (increase(streameval_join_matched_total[5m])) + sum by (job, monitor) (increase(streameval_join_orphan_labels_total[5m])), 100)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $value := $values.A.Value -}}
        The join is {{ printf "%.0f" $value }} records behind its labels
      runbook: docs/alerts.md#streamevaljoinlabelslagging
  - uid: streameval-joinorphanshigh
    title: StreamevalJoinOrphansHigh
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          sum by (job, monitor) (increase(streameval_join_orphan_labels_total[5m])) / (sum by (job, monitor) (increase(streameval_join_matched_total[5m])) + sum by (job, monitor) (increase(streameval_join_orphan_labels_total[5m]))) > 0.1
          and sum by (job, monitor) (increase(streameval_join_orphan_labels_total[5m])) >= 10
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A)
    noDataState: OK
    execErrState: Error
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 5
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: |-
        {{ $value := $values.A.Value -}}
        A share of {{ printf "%.3f" $value }} of the labels finds no prediction
      runbook: docs/alerts.md#streamevaljoinorphanshigh
