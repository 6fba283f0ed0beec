"""A local control plane, shared by the demo, the tests and the benchmark."""
