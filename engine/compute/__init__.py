"""The mathematics: a topological schedule, and the passes that run over it."""
