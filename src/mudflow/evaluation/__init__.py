"""How well each method reproduces manual gates on samples that it was not trained on."""
