"""Making the programs that a check runs, from the model: tours, random walks, races and the Hypothesis machine."""
