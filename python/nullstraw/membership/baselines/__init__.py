"""Baselines: what a row that belongs to no cluster looks like."""
