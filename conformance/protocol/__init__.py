"""The adapter protocol: its lines, histories of them, and programs of calls."""
