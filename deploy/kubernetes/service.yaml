# Headless: only the aggregator has results, so Prometheus must reach every replica, not one picked for it.
apiVersion: v1
kind: Service
metadata:
  name: streameval
spec:
  clusterIP: None
  publishNotReadyAddresses: true  # A replica that is not ready is the one whose health matters.
  ports:
    - {name: http, port: 9841, targetPort: http}
