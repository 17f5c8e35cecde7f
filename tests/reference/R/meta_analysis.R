# One estimate from each of seven sites, whose sizes differ a hundredfold.

simulate_sites <- function() {
  se <- 1.5 / sqrt(c(25, 40, 90, 150, 400, 900, 2500))
  true_value <- rnorm(length(se), mean = 0.1, sd = 0.25)
  round(data.frame(estimate = rnorm(length(se), true_value, se), se), 4)
}

pooled_values <- function(sites) {
  reml <- function(test) {
    metafor::rma(yi = sites$estimate, sei = sites$se, method = "REML", test = test, control = list(threshold = 1e-12))
  }
  plain <- reml("z")
  adjusted <- reml("adhoc") # Hartung and Knapp's error, but never below the plain one
  new_site <- predict(adjusted)
  list(
    pooled = coef(plain), pooled_se = plain$se,
    tau2 = plain$tau2, i2 = plain$I2, q = plain$QE, q_p_value = plain$QEp,
    hartung_knapp_se = adjusted$se, hartung_knapp_low = adjusted$ci.lb, hartung_knapp_high = adjusted$ci.ub,
    prediction_low = new_site$pi.lb, prediction_high = new_site$pi.ub
  )
}

# In one table the adjusted error is held at the plain one. In the other, an outlying small site makes it larger.
meta_analysis_case <- function(folder) {
  sites <- simulate_sites()
  floored <- pooled_values(through_csv(sites, folder, "estimates_floored.csv"))
  sites$estimate[1] <- 1.5
  widened <- pooled_values(through_csv(sites, folder, "estimates.csv"))
  stopifnot(floored$hartung_knapp_se == floored$pooled_se, widened$hartung_knapp_se > widened$pooled_se)
  c(widened, with_prefix("floored_", floored))
}
