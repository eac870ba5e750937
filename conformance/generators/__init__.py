"""Making the programs that a check runs: tours over scenarios, and races."""
