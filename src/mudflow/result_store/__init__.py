"""The files of a result folder: reading and writing them."""
