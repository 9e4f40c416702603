"""Pages for people to read: the report, the interactive page, and their charts and drawings."""
