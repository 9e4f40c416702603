"""The icon, data sets and lessons that ship with the program."""
