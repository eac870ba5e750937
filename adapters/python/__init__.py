"""Adapters for Python's Redis queues. Each runs as a program of its own, with one release of its library on the path."""
