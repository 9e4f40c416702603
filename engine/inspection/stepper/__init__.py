"""One step of training, worked through as pages of mathematics. Start at `walkthrough`."""
