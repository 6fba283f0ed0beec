"""The values that pass between the stages: ids, field paths, revisions, manifests, reports and errors."""
