"""Results for people and programs: Prometheus, tables and JSON, backfill formats, the page."""
