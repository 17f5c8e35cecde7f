# Two models' risks of a binary outcome: `p` is too extreme and too high, and `p_other` is noisy and coarse.

BINARY_THRESHOLDS <- c(0.05, 0.1, 0.2, 0.3)

simulate_binary <- function(rows = 360) {
  true_logit <- rnorm(rows, mean = -1, sd = 1.2)
  data.frame(
    y = rbinom(rows, 1, plogis(true_logit)),
    p = round(plogis(0.5 + 1.2 * true_logit + rnorm(rows, sd = 0.4)), 3),
    p_other = coarsen(plogis(true_logit - 0.4 + rnorm(rows, sd = 1))),
    subgroup = sample(c("clinic", "hospital"), rows, replace = TRUE, prob = c(0.3, 0.7))
  )
}

roc_curve <- function(y, risk) pROC::roc(y, risk, direction = "<", levels = 0:1)

calibration_line <- function(y, risk) logistic_fit(y ~ logit, data.frame(y, logit = qlogis(risk)))

# What is checked in each subgroup too.
main_measures <- function(y, risk) {
  delong <- pROC::ci.auc(roc_curve(y, risk), method = "delong")
  in_the_large <- logistic_fit(y ~ offset(logit), data.frame(y, logit = qlogis(risk)))
  c(
    list(auc = delong[[2]], auc_delong_low = delong[[1]], auc_delong_high = delong[[3]]),
    list(brier = rms::val.prob(risk, y, pl = FALSE)[["Brier"]], oe_ratio = sum(y) / sum(risk)),
    coefficient_with_limits("calibration_intercept", in_the_large, "(Intercept)"),
    coefficient_with_limits("calibration_slope", calibration_line(y, risk), "logit")
  )
}

other_scores <- function(y, risk) {
  scores <- riskRegression::Score(list(model = risk), y ~ 1, data = data.frame(y), metrics = "brier", summary = "ipa")
  event_first <- factor(y, levels = 1:0)
  list(
    scaled_brier = subset(scores$Brier$score, model == "model")$IPA,
    log_loss = yardstick::mn_log_loss_vec(event_first, risk),
    average_precision = yardstick::average_precision_vec(event_first, risk)
  )
}

smoothed_calibration <- function(y, risk) {
  spline <- logistic_fit(y ~ restricted_spline(qlogis(risk), c(0.05, 0.35, 0.65, 0.95)), data.frame(y, risk))
  validation <- rms::val.prob(risk, y, pl = FALSE)
  smoother <- lowess(risk, y, iter = 0)
  c(
    with_suffix("_spline", calibration_errors(risk, fitted(spline))),
    with_suffix("_lowess", list(
      ici = validation[["Eavg"]],
      e50 = median(abs(smoother$x - smoother$y)), # val.prob gives no median
      e90 = validation[["E90"]],
      emax = validation[["Emax"]]
    )),
    list(spiegelhalter_z = validation[["S:z"]], spiegelhalter_p_value = validation[["S:p"]])
  )
}

# By its definition. Tied deciles merge their bins.
hosmer_lemeshow <- function(y, risk) {
  bin <- cut(risk, unique(quantile(risk, seq(0, 1, 0.1))), include.lowest = TRUE)
  observed <- rowsum(cbind(y, 1 - y), bin)
  expected <- rowsum(cbind(risk, 1 - risk), bin)
  statistic <- sum((observed - expected)^2 / expected)
  df <- nrow(observed) - 2
  list(statistic = statistic, df = df, p_value = pchisq(statistic, df, lower.tail = FALSE))
}

wilson_share <- function(name, correct) {
  test <- prop.test(sum(correct), length(correct), correct = FALSE)
  with_limits(name, test$estimate, test$conf.int)
}

classification <- function(y, positive) {
  correct <- positive == (y == 1)
  c(
    wilson_share("sensitivity", correct[y == 1]),
    wilson_share("specificity", correct[y == 0]),
    wilson_share("ppv", correct[positive]),
    wilson_share("npv", correct[!positive])
  )
}

binary_measures <- function(patients, risk) {
  y <- patients$y
  benefits <- net_benefits(patients, \(threshold) risk >= threshold, BINARY_THRESHOLDS, \(treated) mean(treated$y))
  c(
    main_measures(y, risk),
    other_scores(y, risk),
    smoothed_calibration(y, risk),
    with_prefix("hosmer_lemeshow_", hosmer_lemeshow(y, risk)),
    classification(y, risk >= 0.2),
    with_prefix("net_benefit_", benefits)
  )
}

paired_auc_difference <- function(y, first, second) {
  test <- pROC::roc.test(roc_curve(y, first), roc_curve(y, second), paired = TRUE, method = "delong")
  difference <- test$estimate[[1]] - test$estimate[[2]]
  c(with_limits("difference", difference, test$conf.int), p_value = test$p.value)
}

# Each measure is an array, in the order of `levels`.
subgroup_measures <- function(patients) {
  groups <- lapply(split(patients, patients$subgroup), function(group) {
    auc_se <- sqrt(pROC::var(roc_curve(group$y, group$p), method = "delong"))
    data.frame(main_measures(group$y, group$p), auc_delong_se = auc_se)
  })
  c(list(levels = names(groups)), do.call(rbind, groups))
}

binary_case <- function(folder) {
  patients <- through_csv(simulate_binary(), folder, "predictions.csv")
  stopifnot(BINARY_THRESHOLDS %in% patients$p_other)
  c(
    list(n = nrow(patients), events = sum(patients$y)),
    binary_measures(patients, patients$p),
    with_prefix("other_", binary_measures(patients, patients$p_other)),
    list(calibration_joint_intercept = coef(calibration_line(patients$y, patients$p))[["(Intercept)"]]),
    with_prefix("delong_", paired_auc_difference(patients$y, patients$p, patients$p_other)),
    with_prefix("subgroup_", subgroup_measures(patients))
  )
}
