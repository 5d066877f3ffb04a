"""Error rates and power, on simulated data with a known truth."""
