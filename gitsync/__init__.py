"""A GitOps controller for Kubernetes that keeps people's edits.

The Python API is what `__all__` names. Every submodule is internal.
"""

__version__ = "0.1.0"

__all__ = ["__version__"]
