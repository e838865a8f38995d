"""ADMM: the split, one pass over its blocks, and the variants built on that."""
