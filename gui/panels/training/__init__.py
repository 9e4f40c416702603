"""The training controls and the loss plot."""
