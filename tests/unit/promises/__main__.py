"""`python -m tests.unit.promises` adds what is new to interface.txt, and rewrites the tables of docs/reference.md.

It never takes a promise away: that is done by hand, in a release that says so.
"""

from tests.unit.promises import reference, snapshot

snapshot.FILE.write_text("\n".join(sorted(snapshot.promised() | snapshot.offered())) + "\n")
reference.FILE.write_text(reference.refreshed(reference.FILE.read_text()))
