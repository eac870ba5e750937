"""Making the programs that a check runs: tours over scenes, and races."""
