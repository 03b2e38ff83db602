apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: streameval
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: streameval
  podMetricsEndpoints:
    - port: http
      interval: 15s
      relabelings:
        # Backfilled series lack these, and would not join the live ones. The job is NAMESPACE/streameval.
        - {action: labeldrop, regex: container|endpoint|namespace}
