"""Helpers that tests share. The fixtures that hand them out are in tests/conftest.py."""
