"""Reports and figures. Only `figures` and `drawing` import Matplotlib."""
