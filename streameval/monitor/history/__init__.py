"""History: every pane of the last --history, on a compacted topic, read only when it is asked for."""
