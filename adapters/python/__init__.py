"""Adapters for Python's Redis queues. Each runs as a program, with one release of its library on the path."""
