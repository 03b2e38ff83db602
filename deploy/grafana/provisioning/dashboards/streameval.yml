# Written by `streameval export`.
apiVersion: 1
providers:
- name: streameval
  folder: streameval
  type: file
  options:
    path: /etc/grafana/dashboards
