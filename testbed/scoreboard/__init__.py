"""How right the default answers are on real data with a known truth."""
