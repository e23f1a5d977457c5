"""The colours that pages and figures share."""

INK = "#1c2430"
GREY = "#8a919c"
FAINT = "#e4e7eb"
REST = "#b0b6bf"
PALE = "#d3d6db"
FLAGGED = "#d9640f"
UNUSUAL = "#d4009c"
TRAINING_BAND = "#dbe7f0"
# After Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#c45a9b", "#e69f00", "#6a3d9a", "#31a8e0", "#8c564b")
# From sparse to dense, in the order that cytometrists know from FlowJo.
PSEUDOCOLOUR = ("#2b3fb5", "#1f7fe0", "#17b8c4", "#3fc455", "#e3d926", "#f58d1e", "#d7261e")


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]
