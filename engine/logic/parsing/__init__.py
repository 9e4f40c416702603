"""Parses typed formulas: `parser` is the way in, and uses `tokens`, `products` and `grammar` in turn."""
