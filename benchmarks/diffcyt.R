# edgeR and limma, called as diffcyt's testDA_edgeR, testDA_voom and testDS_limma call them.
suppressMessages({library(limma); library(edgeR)})
args <- commandArgs(TRUE)
shape <- as.integer(args[3:7])  # trials, populations, markers, samples, trials whose counts are tested
rows <- shape[2] * (1 + shape[3])
data <- array(readBin(args[1], "double", shape[1] * rows * shape[4]), c(shape[4], rows, shape[1]))
design <- model.matrix(~ factor(rep(0:1, each = shape[4] / 2)))
out <- file(args[2], "wb")
for (trial in seq_len(shape[1])) {
  counts <- t(data[, seq_len(shape[2]), trial])
  medians <- t(data[, -seq_len(shape[2]), trial])
  kept <- rowSums(counts >= 3) >= shape[4] / 2
  edger <- voomed <- rep(NA_real_, shape[2])
  if (trial <= shape[5]) {
    y <- estimateDisp(DGEList(counts[kept, ]), design, trend.method = "none")
    edger[kept] <- glmLRT(glmFit(y, design), coef = 2)$table$PValue
    voomed[kept] <- eBayes(lmFit(voom(counts[kept, ], design), design))$p.value[, 2]
  }
  weights <- counts[rep(seq_len(shape[2]), each = shape[3]), ]
  tested <- rep(kept, each = shape[3])
  states <- rep(NA_real_, nrow(medians))
  fit <- suppressWarnings(lmFit(medians[tested, ], design, weights = weights[tested, ]))
  states[tested] <- eBayes(fit, trend = TRUE)$p.value[, 2]
  writeBin(c(edger, voomed, states), out)
}
close(out)
