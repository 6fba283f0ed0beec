- id: gitsync-check
  name: gitsync check
  description: Render the repository with no cluster, and run its Policy checks.
  entry: gitsync check
  language: python
  # Any file can be an input, and a deleted one can break a reference.
  pass_filenames: false
  always_run: true
