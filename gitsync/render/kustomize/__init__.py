"""Folders that the real kustomize builds."""
