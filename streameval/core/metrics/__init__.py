"""From a histogram to its metrics: one sweep over the thresholds, and all that is read off it."""
