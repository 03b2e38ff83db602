"""The Grafana dashboards that `streameval export` writes."""
