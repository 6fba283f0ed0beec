"""The kind `replicas`: two real `gitsync run` processes carry many sequences at once, so one fault strikes them all."""
