"""A trained model, its file, and the result that it gives for one sample."""
