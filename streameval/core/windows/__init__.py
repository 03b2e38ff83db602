"""From batches to histograms by series and pane, and from panes to any window."""
