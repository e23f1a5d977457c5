"""Drawing events, axes and gates. Only `drawing` imports Matplotlib."""
