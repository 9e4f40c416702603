"""Looks inside a model and its training: explanations, slices, projections, replay and the stepper."""
