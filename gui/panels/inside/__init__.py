"""The panels that look into training: one step, the loss landscape, and sweeps."""
