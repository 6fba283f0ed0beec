"""When to run a pass: the work queue, watches and Leases."""
