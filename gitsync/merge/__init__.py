"""The three-way merge and the policy rules: pure functions, no I/O."""
