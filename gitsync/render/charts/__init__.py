"""Charts: their values, fetching them, and rendering them with the real helm."""
