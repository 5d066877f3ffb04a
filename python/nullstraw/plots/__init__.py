"""Figures for results. Each result's `plot()` imports its module here on demand."""
