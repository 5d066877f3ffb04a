"""Null models: each one makes random data sets that keep some properties of the data."""
