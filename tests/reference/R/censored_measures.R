# Measures of risks under censoring. `patients` has `time`, `risk` and `event`: 0 if censored, 1, or 2 if competing.

# Kaplan-Meier, or with competing events Aalen-Johansen.
observed_risk <- function(patients, horizon) {
  states <- survfit(Surv(time, factor(event, levels = 0:2)) ~ 1, data = patients)
  at_horizon <- summary(states, times = horizon, extend = TRUE)
  event <- match("1", states$states)
  list(estimate = at_horizon$pstate[, event], se = at_horizon$std.err[, event])
}

# `risks` has a column for each of `times`.
ipcw_score <- function(patients, risks, times) {
  scores <- riskRegression::Score(
    list(model = as.matrix(risks)), Hist(time, event) ~ 1,
    data = patients[c("time", "event")], times = times, cause = 1, summary = "ipa"
  )
  list(auc = scores$AUC$score, brier = subset(scores$Brier$score, model == "model"))
}

horizon_measures <- function(patients, horizon, thresholds) {
  score <- ipcw_score(patients, patients$risk, horizon)
  observed <- observed_risk(patients, horizon)
  event_rate <- function(treated) observed_risk(treated, horizon)$estimate
  by_risk <- function(threshold) patients$risk >= threshold
  everyone <- function(threshold) TRUE
  c(
    list(horizon = horizon, n = nrow(patients), events_by_horizon = with(patients, sum(time[event == 1] <= horizon))),
    list(auc = score$auc$AUC, auc_se = score$auc$se),
    list(brier = score$brier$Brier, brier_se = score$brier$se, ipa = score$brier$IPA),
    list(observed_risk = observed$estimate, observed_risk_se = observed$se),
    list(oe_ratio = observed$estimate / mean(patients$risk)),
    with_prefix("net_benefit_", net_benefits(patients, by_risk, thresholds, event_rate)),
    with_prefix("net_benefit_all_", net_benefits(patients, everyone, thresholds, event_rate))
  )
}

c_statistics <- function(patients, horizon) {
  harrell <- concordance(Surv(time, event) ~ risk, data = patients, reverse = TRUE)
  uno <- concordance(Surv(time, event) ~ risk, data = patients, reverse = TRUE, timewt = "n/G2", ymax = horizon)
  list(harrell_c = coef(harrell), harrell_c_se = sqrt(vcov(harrell)), uno_c = coef(uno), uno_c_se = sqrt(vcov(uno)))
}

cox_calibration <- function(patients, horizon) {
  until_horizon <- data.frame(
    time = pmin(patients$time, horizon),
    event = patients$event == 1 & patients$time <= horizon,
    log_hazard = log(-log1p(-patients$risk))
  )
  line <- cox_fit(Surv(time, event) ~ log_hazard, until_horizon)
  basis <- restricted_spline(until_horizon$log_hazard, c(0.1, 0.5, 0.9))
  until_horizon[c("first", "second")] <- list(basis[, 1], basis[, 2])
  spline <- cox_fit(Surv(time, event) ~ first + second, until_horizon)
  c(
    coefficient_with_limits("calibration_slope", line, "log_hazard"),
    calibration_errors(patients$risk, 1 - predicted_survival(spline, until_horizon, horizon))
  )
}

scores_over_time <- function(patients, risks, times) {
  score <- ipcw_score(patients, risks, times)
  brier <- score$brier$Brier
  trapezoids <- diff(times) * (head(brier, -1) + tail(brier, -1)) / 2
  list(
    grid_times = times,
    grid_auc = score$auc$AUC,
    grid_brier = brier,
    integrated_brier = sum(trapezoids) / sum(diff(times))
  )
}
