"""From the values in a file to the axes that gates and classifiers work on."""
