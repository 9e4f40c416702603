"""Settings, the steppable trainer and scores."""
