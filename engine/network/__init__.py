"""The drawn graph, its rules, and ways to build and arrange it."""
