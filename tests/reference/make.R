# Simulates each case's data and records what R makes of them. From this folder: Rscript make.R

PACKAGES <- c(
  "emmeans", "glmnet", "jsonlite", "lme4", "lmerTest", "metafor", "pmsampsize", "pROC", "prodlim", "psych",
  "riskRegression", "rms", "survival", "yardstick"
)
SEED <- 2718

# Formulas need Surv and Hist by their bare names.
library(survival)
library(prodlim)
options(warn = 1)
for (script in list.files("R", full.names = TRUE)) source(script)

cases <- list(
  binary = binary_case,
  survival = survival_case,
  competing = competing_case,
  logistic = logistic_case,
  cox = cox_case,
  lmm = mixed_model_case,
  icc = icc_case,
  meta = meta_analysis_case,
  sample_size = sample_size_case
)
for (folder in names(cases)) {
  message("Making ", folder)
  dir.create(folder, showWarnings = FALSE)
  set.seed(SEED)
  write_values(cases[[folder]](folder), file.path(folder, "expected.json"))
}

versions <- sapply(PACKAGES, utils::packageDescription, fields = "Version", simplify = FALSE)
write_values(c(R = format(getRversion()), versions), "versions.json")
