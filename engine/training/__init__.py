"""The steppable trainer, and fitting a project by training or by least squares."""
