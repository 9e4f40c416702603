"""The open project, its undo stack, its training run and the background workers. Nothing here draws."""
