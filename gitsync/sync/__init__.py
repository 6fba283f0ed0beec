"""One pass: plan, apply, prune, restarts, Reactions, health and state."""
