"""Files that SOPS encrypted."""

from gitsync.render.sops.sealed import Sealed, names_itself, recognise

__all__ = ["Sealed", "names_itself", "recognise"]
