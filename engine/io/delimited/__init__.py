"""Delimited text such as CSV, whose separator, header and footer are guessed. Start at `reader`."""
