//! Tests of the chain against a scalar version of it.
