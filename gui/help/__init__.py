"""The manual, the command search and the shortcut sheet."""
