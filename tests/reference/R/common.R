# What several cases share.

# Returns the table as the file holds it, so that R and the tests start from the same digits.
through_csv <- function(table, folder, name) {
  path <- file.path(folder, name)
  write.csv(table, path, quote = FALSE, na = "", row.names = FALSE)
  read.csv(path)
}

write_values <- function(values, path) {
  stopifnot(!anyDuplicated(names(values)), all(lengths(values) > 0), !anyNA(values, recursive = TRUE))
  jsonlite::write_json(lapply(values, as.vector), path, digits = NA, auto_unbox = TRUE, pretty = TRUE)
}

with_prefix <- function(prefix, values) {
  setNames(as.list(values), paste0(prefix, names(values)))
}

with_suffix <- function(suffix, values) {
  setNames(as.list(values), paste0(names(values), suffix))
}

# A number as the end of a key: "0.05" becomes "0_05".
as_key <- function(number) chartr(".", "_", number)

with_limits <- function(name, estimate, limits) {
  setNames(list(estimate, limits[[1]], limits[[2]]), c(name, paste0(name, "_low"), paste0(name, "_high")))
}

coefficient_with_limits <- function(name, fit, term) {
  with_limits(name, coef(fit)[[term]], confint.default(fit)[term, ])
}

# Both fits run on well past R's default convergence, which is looser than the tests.
logistic_fit <- function(formula, data) {
  glm(formula, family = binomial, data = data, epsilon = 1e-13, maxit = 200)
}

cox_fit <- function(formula, data, ties = "efron") {
  coxph(formula, data = data, ties = ties, model = TRUE, eps = 1e-11, iter.max = 200)
}

# A row for each patient, and a column for each time.
predicted_survival <- function(fit, patients, times) {
  curves <- survfit(fit, newdata = patients)
  t(matrix(summary(curves, times = times)$surv, nrow = length(times)))
}

# A natural cubic spline is a restricted one, with its outer knots as the boundary.
restricted_spline <- function(x, knot_quantiles) {
  knots <- quantile(x, knot_quantiles)
  splines::ns(x, knots = knots[-c(1, length(knots))], Boundary.knots = range(knots))
}

calibration_errors <- function(risk, smoothed) {
  distance <- abs(risk - smoothed)
  list(ici = mean(distance), e50 = median(distance), e90 = quantile(distance, 0.9), emax = max(distance))
}

# To the nearest twentieth, which leaves many ties and puts risks exactly on the thresholds.
coarsen <- function(risk) {
  twentieths <- round(20 * risk)
  pmax(1, pmin(19, twentieths)) / 20
}

# By the definition of Vickers and Elkin (2006). `event_rate` estimates the risk in a table of patients.
net_benefits <- function(patients, treated_at, thresholds, event_rate) {
  benefits <- sapply(thresholds, function(threshold) {
    treated <- treated_at(threshold)
    rate <- event_rate(patients[treated, ])
    mean(treated) * (rate - (1 - rate) * threshold / (1 - threshold))
  })
  setNames(as.list(benefits), as_key(sprintf("%.2f", thresholds)))
}
