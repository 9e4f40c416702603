"""Authoring exercises, checking an answer against their rules, and marking submissions."""
