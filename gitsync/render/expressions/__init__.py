"""`${{ }}` expressions: finding them, running them within limits, and filling objects with their results."""
