"""Model selection: hyperparameter sweeps, the search for the best network, and pruning."""
