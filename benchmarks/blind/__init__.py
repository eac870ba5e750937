"""Faults written from the protocol and the rules alone, without sight of the checker's tests or of what it catches."""
