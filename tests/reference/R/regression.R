# Logistic and Cox regression, plain and penalised.

PENALTIES <- c(0.1, 0.03, 0.005)
L1_RATIOS <- c(ridge = 0, elastic_net = 0.5, lasso = 1)

# Standardised, so that clinfw's own scaling changes nothing. Two are strongly correlated, and two have no effect.
simulate_features <- function(rows) {
  size <- rnorm(rows)
  features <- cbind(
    size,
    volume = 0.9 * size + sqrt(1 - 0.9^2) * rnorm(rows),
    marker = rlnorm(rows, sdlog = 0.7),
    nodes = rpois(rows, 1.5),
    smoker = rbinom(rows, 1, 0.2),
    noise = runif(rows)
  )
  round(scale(features), 9)
}

linear_predictor <- function(features) drop(features %*% c(0.8, 0, -0.5, 0.3, 0.2, 0))

# The keys read "lasso_coef_0_03", or with a `label` of "_efron", "lasso_efron_coef_0_03".
penalised_coefficients <- function(features, outcome, label = "", ...) {
  values <- list()
  for (name in names(L1_RATIOS)) {
    path <- glmnet::glmnet(
      features, outcome, ...,
      alpha = L1_RATIOS[[name]], lambda = PENALTIES, standardize = FALSE, control = list(thresh = 1e-22, maxit = 1e8)
    )
    keys <- paste0(name, label, "_coef_", as_key(PENALTIES))
    values[keys] <- as.data.frame(as.matrix(coef(path)))
  }
  values
}

# The bootstrap is random, so R's value is the mean of many runs, each as long as the test's. The tolerance is four
# standard deviations of the gap between that mean and one more run.
optimism_correction <- function(patients, runs = 20, resamples = 1000) {
  fit <- rms::lrm(y ~ ., data = patients, x = TRUE, y = TRUE)
  corrected <- replicate(runs, {
    indexes <- rms::validate(fit, method = "boot", B = resamples)[, "index.corrected"]
    c(auc = 0.5 + indexes[["Dxy"]] / 2, brier = indexes[["B"]], slope = indexes[["Slope"]])
  })
  c(
    with_suffix("_corrected", rowMeans(corrected)),
    with_suffix("_corrected_tolerance", 4 * sqrt(1 + 1 / runs) * apply(corrected, 1, sd))
  )
}

logistic_case <- function(folder, rows = 160) {
  features <- simulate_features(rows)
  y <- rbinom(rows, 1, plogis(linear_predictor(features) - 0.8))
  patients <- through_csv(data.frame(y, features), folder, "data.csv")
  fit <- logistic_fit(y ~ ., patients)
  apparent <- main_measures(patients$y, fitted(fit))[c("auc", "brier")]
  c(
    list(terms = names(coef(fit)), glm_coef = coef(fit)),
    penalised_coefficients(as.matrix(patients[-1]), patients$y, family = "binomial"),
    with_suffix("_apparent", apparent),
    optimism_correction(patients)
  )
}

# Visits are six months apart, so every time is shared by many, and Efron's and Breslow's fits differ clearly.
simulate_visits <- function(rows) {
  features <- simulate_features(rows)
  event_month <- 6 * ceiling(rexp(rows, exp(linear_predictor(features)) / 15))
  last_month <- 6 * sample(30, rows, replace = TRUE)
  data.frame(time = pmin(event_month, last_month), event = as.integer(event_month <= last_month), features)
}

cox_case <- function(folder, times = c(6, 48, 120)) {
  patients <- through_csv(simulate_visits(250), folder, "data.csv")
  features <- as.matrix(subset(patients, select = -c(time, event)))
  outcome <- Surv(patients$time, patients$event)
  values <- list(terms = colnames(features), survival_times = times)
  for (ties in c("efron", "breslow")) {
    fit <- cox_fit(Surv(time, event) ~ ., patients, ties)
    values[[paste0(ties, "_coef")]] <- coef(fit)
    if (ties == "efron") values$efron_se <- sqrt(diag(vcov(fit)))
    values[paste0(ties, "_survival_row_", 1:5)] <- asplit(predicted_survival(fit, head(patients, 5), times), 1)
    values <- c(values, penalised_coefficients(features, outcome, paste0("_", ties), family = "cox", cox.ties = ties))
  }
  values
}
