"""The jackstraw, and the questions around it: how many clusters, how many components."""
