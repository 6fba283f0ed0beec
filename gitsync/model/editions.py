"""Telling whether an object has changed since a person looked at it."""

import zlib

from gitsync.model.jsondata import Json, dumps


def edition(live: Json | None) -> str:
    """A text that changes with the object, but not with its status. No value of a Secret goes into it."""
    if live is None:
        return "absent"
    metadata = live["metadata"]
    if "generation" not in metadata or live.get("kind") == "Secret":
        return f"{metadata['uid']}/{metadata['resourceVersion']}"
    marks = zlib.crc32(dumps([metadata.get("labels"), metadata.get("annotations")]))
    return f"{metadata['uid']}/{metadata['generation']}/{marks:x}"
