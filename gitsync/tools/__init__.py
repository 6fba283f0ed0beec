"""Finding, fetching and running other programs."""
