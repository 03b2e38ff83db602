# Kafka, simulated traffic, a fleet of two monitors, Prometheus and Grafana, to try out: docker compose up --build
# Nothing here asks for a password, so ports are published on 127.0.0.1 only.
name: streameval

x-streameval: &streameval
  build: {context: ., dockerfile: deploy/Dockerfile}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  restart: unless-stopped

x-checks: &checks
  interval: 5s
  timeout: 20s
  retries: 5
  start_period: 60s

services:
  kafka:
    image: apache/kafka:4.4.0
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_RETENTION_HOURS: 24
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *checks
      interval: 15s  # Each check starts a JVM.
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]

  traffic:
    <<: *streameval
    command: [simulate, "--brokers=kafka:19092", --topic=scores, --rate=500]
    depends_on:
      kafka: {condition: service_healthy}

  traffic-with-labels-apart:
    <<: *streameval
    command: [simulate, "--brokers=kafka:19092", --topic=payments, --label-topic=outcomes, --rate=100]
    depends_on:
      kafka: {condition: service_healthy}

  streameval:  # A monitor whose topic is not there yet tries again.
    <<: *streameval
    command: [run, --config=/etc/streameval/fleet.toml]
    volumes: ["./deploy/compose:/etc/streameval:ro"]
    ports: ["127.0.0.1:9841:9841"]
    stop_grace_period: 30s
    depends_on:
      kafka: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:9841/readyz')"]

  prometheus:
    image: prom/prometheus:v3.13.2
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --storage.tsdb.retention.time=90d
      - --web.enable-remote-write-receiver  # For `streameval replay`.
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    healthcheck:
      <<: *checks
      test: [CMD, promtool, check, ready]

  grafana:
    image: grafana/grafana:13.2.3
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"  # As a viewer.
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/model-quality.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    depends_on:
      prometheus: {condition: service_healthy}
    healthcheck:
      <<: *checks
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  kafka:
  prometheus:
