"""Readers: from a file, pasted text or a DataFrame to a typed `Table`. Start at `reader`."""
