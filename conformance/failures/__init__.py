"""What happens to a violation: it is shrunk, confirmed, saved, replayed, or accepted as known."""
