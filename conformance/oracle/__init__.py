"""Judging lines against the model: the oracle that serves live runs, races and recorded histories alike."""
