"""What the panels' plots are made of."""
