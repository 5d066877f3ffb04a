"""Tests of whether a pattern is more than a null model explains."""
