"""Principal components of dense or sparse data, and of copies with some columns permuted."""
