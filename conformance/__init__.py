"""Holding a queue, a history or a log to the model."""
