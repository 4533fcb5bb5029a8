"""Each file puts one special solver behind an estimator: a prepared fit in, certified solutions out."""
