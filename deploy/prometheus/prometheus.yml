global:
  scrape_interval: 15s
  evaluation_interval: 1m

rule_files:
  - alerts.yml

scrape_configs:
  # One job for each fleet or single monitor. Any replica may be the aggregator, so scrape every address of the name.
  - job_name: streameval
    dns_sd_configs:
      - names: [streameval]
        type: A
        port: 9841
        refresh_interval: 10s

storage:
  tsdb:
    out_of_order_time_window: 90d  # How far back `streameval replay --remote-write` may go.
