"""Looking inside a network and its training."""
