"""Files that SOPS encrypted."""

from gitsync.render.sops.sealed import NO_KEY, Sealed, names_itself, recognise

__all__ = ["NO_KEY", "Sealed", "names_itself", "recognise"]
