"""The panels for Boolean circuits."""
