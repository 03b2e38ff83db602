"""Sparse histograms of scores on one fixed grid: counting them, adding them, and storing them."""
