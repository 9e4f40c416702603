"""The panels that change the network and its text."""
