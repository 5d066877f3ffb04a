"""The data sets and simulations that tests, benchmarks and examples share."""
