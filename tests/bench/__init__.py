"""The benchmark: `make bench ARGS=--help`."""
