"""The mathematics: a topological plan, and the passes that run over it."""
