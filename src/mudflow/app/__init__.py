"""`mudflow app`: a local page over the Python API. It holds no cytometry logic."""
