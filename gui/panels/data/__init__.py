"""The panels that choose, show and make data."""
