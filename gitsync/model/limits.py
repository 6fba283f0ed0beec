"""The sizes beyond which input is refused."""

FILE_BYTES = 16 * 1024 * 1024
DEPTH = 200
DOCUMENT_NODES = 1_000_000
OBJECTS = 50_000
