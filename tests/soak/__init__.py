"""Random sequences of commits, edits and faults on a real API server, judged by an independent model."""
