"""Results as lines and columns: for a terminal, and as JSON, CSV and Parquet."""
