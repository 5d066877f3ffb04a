"""What every test shares: input checks, seeds, threads, p-values and result types."""
