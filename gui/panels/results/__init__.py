"""Scores and predictions."""
