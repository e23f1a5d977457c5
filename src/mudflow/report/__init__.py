"""HTML reports, and their plots as Matplotlib figures. Only `figures` imports Matplotlib."""
