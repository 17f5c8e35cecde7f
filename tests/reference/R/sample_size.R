# Riley's minimum sample sizes. These tables hold chosen settings, and nothing in them is random.

BINARY_SETTINGS <- read.csv(strip.white = TRUE, text = "
  parameters, prevalence, shrinkage, c_statistic, r2_cox_snell, r2_nagelkerke
  18,         0.22,       0.9,       0.78,        ,
  7,          0.6,        0.85,      0.9,         ,
  2,          0.45,       0.9,       ,            0.3,
  15,         0.3,        0.9,       ,            0.5,
  55,         0.02,       0.95,      ,            0.03,
  9,          0.13,       0.8,       ,            ,             0.27
")
SURVIVAL_SETTINGS <- read.csv(strip.white = TRUE, text = "
  parameters, rate,   timepoint, mean_followup, shrinkage, r2_cox_snell, r2_nagelkerke
  22,         0.0337, 3,         4.21,          0.9,       0.08,
  6,          0.011,  36,        52,            0.85,      0.4,
  13,         0.09,   1,         1.7,           0.95,      ,             0.2
")

# pmsampsize's name for each column.
PMSAMPSIZE_ARGUMENTS <- c(
  parameters = "parameters", prevalence = "prevalence", shrinkage = "shrinkage", rate = "rate",
  timepoint = "timepoint", mean_followup = "meanfup",
  c_statistic = "cstatistic", r2_cox_snell = "csrsquared", r2_nagelkerke = "nagrsquared"
)

# A row of results for each row of settings.
minimum_sizes <- function(settings, type) {
  names(settings) <- PMSAMPSIZE_ARGUMENTS[names(settings)]
  rows <- lapply(seq_len(nrow(settings)), function(row) {
    size <- do.call(pmsampsize::pmsampsize, c(list(type = type), settings[row, ]))
    criteria <- size$results_table[, "Samp_size"]
    data.frame(
      n = size$sample_size, events = size$events, max_r2_cox_snell = size$max_r2a,
      n_criterion_1 = criteria[[1]], n_criterion_2 = criteria[[2]], n_criterion_3 = criteria[[3]],
      r2_cox_snell = size$results_table[1, "CS_Rsq"]
    )
  })
  do.call(rbind, rows)
}

# The R2 that pmsampsize approaches by simulation, where a marker is normal with variance 1 in either class. A patient's
# expected gain in log likelihood is the mutual information of the marker and the outcome.
r2_from_c_statistic <- function(c_statistic, prevalence) {
  mixture <- function(x) prevalence * dnorm(x, mean = qnorm(c_statistic, sd = sqrt(2))) + (1 - prevalence) * dnorm(x)
  mixture_entropy <- integrate(\(x) -mixture(x) * log(mixture(x)), -12, 16, rel.tol = 1e-13)$value
  normal_entropy <- log(2 * pi * exp(1)) / 2
  1 - exp(-2 * (mixture_entropy - normal_entropy))
}

without_simulation <- function(settings) {
  for (row in which(!is.na(settings$c_statistic))) {
    settings$r2_cox_snell[row] <- r2_from_c_statistic(settings$c_statistic[row], settings$prevalence[row])
  }
  subset(settings, select = -c_statistic)
}

sample_size_case <- function(folder) {
  binary <- through_csv(BINARY_SETTINGS, folder, "binary.csv")
  survival <- through_csv(SURVIVAL_SETTINGS, folder, "survival.csv")
  sizes <- c("n", "events", "n_criterion_1", "n_criterion_2")
  c(
    with_prefix("binary_", minimum_sizes(binary, "b")[c(sizes, "n_criterion_3")]),
    with_prefix("binary_exact_", minimum_sizes(without_simulation(binary), "b")[c("n", "r2_cox_snell")]),
    with_prefix("survival_", minimum_sizes(survival, "s")[c(sizes, "max_r2_cox_snell")])
  )
}
