"""What the terminal, the dashboard and notifications have in common: words, values as text, and what to type."""
