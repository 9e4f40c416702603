"""The theme, controls, commands and base classes that every view is built from."""
