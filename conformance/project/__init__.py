"""What a project tells the checker in files: its settings, and the classes that they name."""
