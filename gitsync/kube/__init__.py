"""Requests, discovery, schemas and watches. The only importer of kubernetes."""
