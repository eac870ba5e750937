"""A whole check: its phases, and what they share."""
