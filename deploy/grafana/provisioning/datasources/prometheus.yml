apiVersion: 1
datasources:
  - name: Prometheus
    uid: prometheus  # The alert rules name it.
    type: prometheus
    access: proxy
    url: http://prometheus:9090
    isDefault: true
    jsonData:
      timeInterval: 15s  # Prometheus's scrape interval.
