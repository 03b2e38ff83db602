"""Results for Prometheus: the gauges of a live scrape, and the same gauges with past times, for a backfill."""
