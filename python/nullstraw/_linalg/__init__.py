"""One PCA and one covariate basis, for dense and sparse data."""
