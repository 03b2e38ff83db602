# Written by `python -m deploy.generate`. Edit deploy/generate/alerts.py instead.
apiVersion: 1
groups:
- name: streameval-quality
  folder: streameval
  interval: 1m
  rules:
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
        expr: |-
          max without (instance, pod) (streameval_roc_auc{window!="all"})
          and max without (instance, pod) (streameval_roc_auc{window!="all"}) + 3 * max without (instance, pod) (streameval_roc_auc_stderr{window!="all"}) + max without (instance, pod) (streameval_roc_auc_error_bound{window!="all"}) < 0.6
          and max without (instance, pod) (streameval_effective_positives{window!="all"}) >= 30 and max without (instance, pod, class) (streameval_events{window!="all", class="negative"}) >= 30 unless max without (instance, pod) (streameval_effective_negatives{window!="all"}) < 30
          and on (job, monitor) min by (job, monitor) (streameval_caught_up) == 1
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
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: AUC is {{ printf "%.3f" $values.A.Value }}, under the floor of 0.6
      runbook: docs/alerts.md#streamevalauclow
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
        expr: |-
          quantile_over_time(0.5, (max without (instance, pod) (streameval_roc_auc{window!="all"}) and ignoring (threshold) (max without (instance, pod) (streameval_effective_positives{window!="all"}) >= 30 and max without (instance, pod, class) (streameval_events{window!="all", class="negative"}) >= 30 unless max without (instance, pod) (streameval_effective_negatives{window!="all"}) < 30))[7d:15m] offset 30m) - max without (instance, pod) (streameval_roc_auc{window!="all"}) > 0.03
          and quantile_over_time(0.5, (max without (instance, pod) (streameval_roc_auc{window!="all"}) and ignoring (threshold) (max without (instance, pod) (streameval_effective_positives{window!="all"}) >= 30 and max without (instance, pod, class) (streameval_events{window!="all", class="negative"}) >= 30 unless max without (instance, pod) (streameval_effective_negatives{window!="all"}) < 30))[7d:15m] offset 30m) - max without (instance, pod) (streameval_roc_auc{window!="all"})
            > (3 * sqrt(max without (instance, pod) (streameval_roc_auc_stderr{window!="all"}) ^ 2 + quantile_over_time(0.5, (max without (instance, pod) (streameval_roc_auc_stderr{window!="all"}) ^ 2 and ignoring (threshold) (max without (instance, pod) (streameval_effective_positives{window!="all"}) >= 30 and max without (instance, pod, class) (streameval_events{window!="all", class="negative"}) >= 30 unless max without (instance, pod) (streameval_effective_negatives{window!="all"}) < 30))[7d:15m] offset 30m)) + max without (instance, pod) (streameval_roc_auc_error_bound{window!="all"}) + quantile_over_time(0.5, (max without (instance, pod) (streameval_roc_auc_error_bound{window!="all"}) and ignoring (threshold) (max without (instance, pod) (streameval_effective_positives{window!="all"}) >= 30 and max without (instance, pod, class) (streameval_events{window!="all", class="negative"}) >= 30 unless max without (instance, pod) (streameval_effective_negatives{window!="all"}) < 30))[7d:15m] offset 30m))
          and ignoring (threshold) (max without (instance, pod) (streameval_effective_positives{window!="all"}) >= 30 and max without (instance, pod, class) (streameval_events{window!="all", class="negative"}) >= 30 unless max without (instance, pod) (streameval_effective_negatives{window!="all"}) < 30)
          and on (job, monitor) min by (job, monitor) (streameval_caught_up) == 1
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
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: AUC is {{ printf "%.3f" $values.A.Value }} below its usual level
      runbook: docs/alerts.md#streamevalaucdropped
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
        expr: |-
          quantile_over_time(0.5, (max without (instance, pod) (streameval_roc_auc{window!="all"}) and ignoring (threshold) (max without (instance, pod) (streameval_effective_positives{window!="all"}) >= 30 and max without (instance, pod, class) (streameval_events{window!="all", class="negative"}) >= 30 unless max without (instance, pod) (streameval_effective_negatives{window!="all"}) < 30))[7d:15m] offset 30m) - max without (instance, pod) (streameval_roc_auc{window!="all"}) > 0.03
          and quantile_over_time(0.5, (max without (instance, pod) (streameval_roc_auc{window!="all"}) and ignoring (threshold) (max without (instance, pod) (streameval_effective_positives{window!="all"}) >= 30 and max without (instance, pod, class) (streameval_events{window!="all", class="negative"}) >= 30 unless max without (instance, pod) (streameval_effective_negatives{window!="all"}) < 30))[7d:15m] offset 30m) - max without (instance, pod) (streameval_roc_auc{window!="all"})
            > 3 * sqrt(max without (instance, pod) (streameval_roc_auc_stderr{window!="all"}) ^ 2 + quantile_over_time(0.5, (max without (instance, pod) (streameval_roc_auc_stderr{window!="all"}) ^ 2 and ignoring (threshold) (max without (instance, pod) (streameval_effective_positives{window!="all"}) >= 30 and max without (instance, pod, class) (streameval_events{window!="all", class="negative"}) >= 30 unless max without (instance, pod) (streameval_effective_negatives{window!="all"}) < 30))[7d:15m] offset 30m))
          and ignoring (threshold) (max without (instance, pod) (streameval_effective_positives{window!="all"}) >= 30 and max without (instance, pod, class) (streameval_events{window!="all", class="negative"}) >= 30 unless max without (instance, pod) (streameval_effective_negatives{window!="all"}) < 30)
          and on (job, monitor) min by (job, monitor) (streameval_caught_up) == 1
          and max without (instance, pod) (streameval_roc_auc_error_bound{window!="all"}) - quantile_over_time(0.5, (max without (instance, pod) (streameval_roc_auc_error_bound{window!="all"}) and ignoring (threshold) (max without (instance, pod) (streameval_effective_positives{window!="all"}) >= 30 and max without (instance, pod, class) (streameval_events{window!="all", class="negative"}) >= 30 unless max without (instance, pod) (streameval_effective_negatives{window!="all"}) < 30))[7d:15m] offset 30m) > 0.03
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
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: Many more scores than usual are tied, and AUC reads {{ printf "%.3f" $values.A.Value }} lower
      runbook: docs/alerts.md#streamevalscorestied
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
        expr: |-
          max without (instance, pod) (streameval_roc_auc{window!="all"})
          and max without (instance, pod) (streameval_roc_auc{window!="all"}) + 3 * max without (instance, pod) (streameval_roc_auc_stderr{window!="all"}) < 0.6
          and max without (instance, pod) (streameval_roc_auc{window!="all"}) + 3 * max without (instance, pod) (streameval_roc_auc_stderr{window!="all"}) + max without (instance, pod) (streameval_roc_auc_error_bound{window!="all"}) >= 0.6
          and max without (instance, pod) (streameval_effective_positives{window!="all"}) >= 30 and max without (instance, pod, class) (streameval_events{window!="all", class="negative"}) >= 30 unless max without (instance, pod) (streameval_effective_negatives{window!="all"}) < 30
          and on (job, monitor) min by (job, monitor) (streameval_caught_up) == 1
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
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: AUC reads {{ printf "%.3f" $values.A.Value }}, but too many scores are tied to be sure
      runbook: docs/alerts.md#streamevalaucunresolved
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
        expr: |-
          (quantile_over_time(0.5, max without (instance, pod, class) (streameval_events{window!="all", class="positive"})[1d:15m]) >= 30
            unless max without (instance, pod) (streameval_roc_auc{window!="all"}))
          and on (job, monitor) min by (job, monitor) (streameval_caught_up) == 1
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
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: A window that usually has an AUC has none
      runbook: docs/alerts.md#streamevalaucmissing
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
        expr: |-
          quantile_over_time(0.5, ((max without (instance, pod) (streameval_recall{window!="all"}) unless max without (instance, pod) (streameval_unresolved_events{window!="all"}) > 0) and ignoring (threshold) (max without (instance, pod) (streameval_effective_positives{window!="all"}) >= 30))[7d:15m] offset 30m) - (max without (instance, pod) (streameval_recall{window!="all"}) unless max without (instance, pod) (streameval_unresolved_events{window!="all"}) > 0) > 0.05
          and asin(sqrt(quantile_over_time(0.5, ((max without (instance, pod) (streameval_recall{window!="all"}) unless max without (instance, pod) (streameval_unresolved_events{window!="all"}) > 0) and ignoring (threshold) (max without (instance, pod) (streameval_effective_positives{window!="all"}) >= 30))[7d:15m] offset 30m))) - asin(sqrt((max without (instance, pod) (streameval_recall{window!="all"}) unless max without (instance, pod) (streameval_unresolved_events{window!="all"}) > 0)))
            > 3 * sqrt((max without (instance, pod) (streameval_recall_stderr{window!="all"}) ^ 2 / (4 * max without (instance, pod) (streameval_recall{window!="all"}) * (1 - max without (instance, pod) (streameval_recall{window!="all"})) > 0) or 0 * max without (instance, pod) (streameval_recall{window!="all"}) + ignoring (threshold) group_left () 0.25 / max without (instance, pod) (streameval_effective_positives{window!="all"})) + quantile_over_time(0.5, ((max without (instance, pod) (streameval_recall_stderr{window!="all"}) ^ 2 / (4 * max without (instance, pod) (streameval_recall{window!="all"}) * (1 - max without (instance, pod) (streameval_recall{window!="all"})) > 0) or 0 * max without (instance, pod) (streameval_recall{window!="all"}) + ignoring (threshold) group_left () 0.25 / max without (instance, pod) (streameval_effective_positives{window!="all"})) and ignoring (threshold) (max without (instance, pod) (streameval_effective_positives{window!="all"}) >= 30))[7d:15m] offset 30m))
          and ignoring (threshold) (max without (instance, pod) (streameval_effective_positives{window!="all"}) >= 30)
          and on (job, monitor) min by (job, monitor) (streameval_caught_up) == 1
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
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: Recall is {{ printf "%.3f" $values.A.Value }} below its usual level
      runbook: docs/alerts.md#streamevalrecalldropped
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
        expr: |-
          max without (instance, pod) (streameval_score_psi{window!="all"}) > 0.25
          and max without (instance, pod) (streameval_drift_events{window!="all"}) >= 1000
          and on (job, monitor) min by (job, monitor) (streameval_caught_up) == 1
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
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: 'Scores have moved from the reference: PSI is {{ printf "%.3f" $values.A.Value }}'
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
        expr: |-
          quantile_over_time(0.5, (max without (instance, pod) (streameval_estimated_roc_auc{window!="all"}) and ignoring (threshold) (max without (instance, pod) (streameval_drift_events{window!="all"}) >= 1000))[7d:15m] offset 30m) - max without (instance, pod) (streameval_estimated_roc_auc{window!="all"}) > clamp_min(3 * (quantile_over_time(0.84, (max without (instance, pod) (streameval_estimated_roc_auc{window!="all"}) and ignoring (threshold) (max without (instance, pod) (streameval_drift_events{window!="all"}) >= 1000))[7d:15m] offset 30m) - quantile_over_time(0.5, (max without (instance, pod) (streameval_estimated_roc_auc{window!="all"}) and ignoring (threshold) (max without (instance, pod) (streameval_drift_events{window!="all"}) >= 1000))[7d:15m] offset 30m)), 0.03)
          and max without (instance, pod) (streameval_drift_events{window!="all"}) >= 1000
          and on (job, monitor) min by (job, monitor) (streameval_caught_up) == 1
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
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: Estimated AUC is {{ printf "%.3f" $values.A.Value }} below its usual level
      runbook: docs/alerts.md#streamevalestimatedaucdropped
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
        expr: |-
          quantile_over_time(0.5, (max without (instance, pod) (streameval_label_coverage{window!="all"}) and ignoring (threshold) (sum without (class) (max without (instance, pod) (streameval_events{window!="all"})) >= 30))[7d:15m] offset 30m) - max without (instance, pod) (streameval_label_coverage{window!="all"}) > 0.3 * quantile_over_time(0.5, (max without (instance, pod) (streameval_label_coverage{window!="all"}) and ignoring (threshold) (sum without (class) (max without (instance, pod) (streameval_events{window!="all"})) >= 30))[7d:15m] offset 30m)
          and asin(sqrt(quantile_over_time(0.5, (max without (instance, pod) (streameval_label_coverage{window!="all"}) and ignoring (threshold) (sum without (class) (max without (instance, pod) (streameval_events{window!="all"})) >= 30))[7d:15m] offset 30m))) - asin(sqrt(max without (instance, pod) (streameval_label_coverage{window!="all"})))
            > 3 * sqrt(0.25 / sum without (class) (max without (instance, pod) (streameval_events{window!="all"})) + quantile_over_time(0.5, (0.25 / sum without (class) (max without (instance, pod) (streameval_events{window!="all"})) and ignoring (threshold) (sum without (class) (max without (instance, pod) (streameval_events{window!="all"})) >= 30))[7d:15m] offset 30m))
          and ignoring (threshold) (sum without (class) (max without (instance, pod) (streameval_events{window!="all"})) >= 30)
          and on (job, monitor) min by (job, monitor) (streameval_caught_up) == 1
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
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: Label coverage is {{ printf "%.3f" $values.A.Value }} below its usual level
      runbook: docs/alerts.md#streamevallabelcoveragefell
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
    for: 5m
    labels:
      severity: critical
    annotations:
      summary: No replica is exporting results
      runbook: docs/alerts.md#streamevalnoaggregator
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
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: A share of {{ printf "%.3f" $values.A.Value }} of the events is rejected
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
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: A share of {{ printf "%.2f" $values.A.Value }} of the series limit is in use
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
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: 'Records on the delta topic were skipped: {{ printf "%.0f" $values.A.Value }} so far'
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
    for: 0s
    labels:
      severity: warning
    annotations:
      summary: 'Input was deleted before it was counted: {{ printf "%.0f" $values.A.Value }} records so far'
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
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: The state was last stored {{ printf "%.0f" $values.A.Value }} seconds ago
      runbook: docs/alerts.md#streamevalsnapshotstale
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
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: The join is {{ printf "%.0f" $values.A.Value }} records behind its labels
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
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: A share of {{ printf "%.3f" $values.A.Value }} of the labels finds no prediction
      runbook: docs/alerts.md#streamevaljoinorphanshigh
