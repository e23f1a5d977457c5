"""Result folders and the files in them."""
