"""Pull requests: check, diff, the review comment, capture, and one module per forge."""
