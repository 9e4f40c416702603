"""The views around the canvas. Each follows the document, and none calls another."""
