# A Cox model is developed in one cohort and scored in another. A third cohort has competing events.

SURVIVAL_THRESHOLDS <- c(0.1, 0.2, 0.3, 0.4, 0.5)
COMPETING_THRESHOLDS <- c(0.05, 0.1, 0.15)

# Time is in days. The features take few values, so many patients share a risk.
simulate_cohort <- function(rows, label, effect_size) {
  age <- sample(seq(40, 80, by = 5), rows, replace = TRUE)
  stage <- sample(c("I", "II", "III"), rows, replace = TRUE, prob = c(0.45, 0.35, 0.2))
  treated <- rbinom(rows, 1, 0.4)
  log_hazard <- effect_size * (0.04 * (age - 60) + c(I = 0, II = 0.7, III = 1.5)[stage] - 0.6 * treated)
  event_day <- ceiling(rweibull(rows, shape = 1.3, scale = 2400 * exp(-log_hazard / 1.3)))
  last_day <- ceiling(runif(rows, 30, 2400))
  data.frame(
    id = paste0(label, seq_len(rows)), age, stage, treated,
    time = pmin(event_day, last_day), event = as.integer(event_day <= last_day)
  )
}

# Moves the follow-up that ends nearest the horizon onto it: two events of each kind, and one censoring.
tie_at_horizon <- function(patients, horizon) {
  nearest_first <- order(abs(patients$time - horizon))
  for (kind in unique(patients$event)) {
    rows <- nearest_first[patients$event[nearest_first] == kind]
    patients$time[head(rows, if (kind == 0) 1 else 2)] <- horizon
  }
  patients
}

survival_measures <- function(patients, horizon) {
  c(
    horizon_measures(patients, horizon, SURVIVAL_THRESHOLDS),
    c_statistics(patients, horizon),
    cox_calibration(patients, horizon)
  )
}

survival_case <- function(folder, months = 36) {
  horizon <- 30 * months
  times <- seq(180, horizon, by = 180)
  development <- through_csv(simulate_cohort(400, "D", effect_size = 1), folder, "development.csv")
  external <- tie_at_horizon(simulate_cohort(350, "E", effect_size = 0.8), horizon)
  external <- through_csv(external, folder, "external.csv")

  fit <- cox_fit(Surv(time, event) ~ age + stage + treated, development)
  curves <- round(predicted_survival(fit, external, times), 10)
  colnames(curves) <- paste0("day_", times)
  risks <- 1 - through_csv(curves, folder, "curves.csv")

  daily <- data.frame(time = external$time, event = external$event, risk = risks[[length(times)]])
  daily <- through_csv(daily, folder, "predictions.csv")
  monthly <- tie_at_horizon(transform(daily, time = ceiling(time / 30), risk = coarsen(risk)), months)
  monthly <- through_csv(monthly, folder, "predictions_monthly.csv")
  stopifnot(SURVIVAL_THRESHOLDS %in% monthly$risk)
  c(
    survival_measures(daily, horizon),
    scores_over_time(daily, risks, times),
    with_prefix("monthly_", survival_measures(monthly, months))
  )
}

# Time is in completed months, so some follow-up ends at 0. Frailty raises both hazards.
simulate_competing <- function(rows, horizon) {
  frailty <- rnorm(rows)
  event_rate <- 0.008 * exp(0.8 * frailty)
  competing_rate <- 0.012 * exp(0.4 * frailty)
  ends <- cbind(censored = rexp(rows, 0.015), event = rexp(rows, event_rate), competing = rexp(rows, competing_rate))
  total_rate <- event_rate + competing_rate
  true_risk <- event_rate / total_rate * pexp(horizon, total_rate)
  data.frame(
    time = floor(apply(ends, 1, min)),
    event = apply(ends, 1, which.min) - 1,
    risk = coarsen(plogis(qlogis(true_risk) + rnorm(rows, sd = 0.5)))
  )
}

competing_case <- function(folder, horizon = 30) {
  patients <- through_csv(tie_at_horizon(simulate_competing(400, horizon), horizon), folder, "predictions.csv")
  stopifnot(COMPETING_THRESHOLDS %in% patients$risk)
  horizon_measures(patients, horizon, COMPETING_THRESHOLDS)
}
