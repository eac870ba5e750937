"""One file for each feature of a queue: its operations, rules, transitions and choices."""
