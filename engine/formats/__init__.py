"""The project file, exports and imports."""
