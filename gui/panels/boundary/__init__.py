"""Pictures of what the model predicts."""
