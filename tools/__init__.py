"""Generators for the files that are checked in but not written by hand. `make crds` runs them."""
