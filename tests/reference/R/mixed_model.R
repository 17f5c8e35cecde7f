# A benchmark's scores: four feature sets crossed with three learners, on six folds that they share.

simulate_scores <- function(folds = 6) {
  dataset_effect <- c(blood = 0, clinic = 0.01, genes = 0.035, images = -0.02)
  learner_effect <- c(boosting = 0.01, net = -0.01, ridge = 0)
  pipelines <- expand.grid(dataset = names(dataset_effect), learner = names(learner_effect))
  pipeline_mean <- 0.72 + dataset_effect[pipelines$dataset] + learner_effect[pipelines$learner] +
    rnorm(nrow(pipelines), sd = 0.01)
  fold_effect <- rnorm(folds, sd = 0.03)
  scores <- merge(pipelines, data.frame(fold = seq_len(folds)))
  scores$score <- round(c(outer(pipeline_mean, fold_effect, "+")) + rnorm(nrow(scores), sd = 0.02), 4)
  scores
}

# One pipeline keeps only two folds, one fold loses a whole feature set, and four other scores go at random.
unbalance <- function(scores) {
  sparse_pipeline <- scores$dataset == "genes" & scores$learner == "net"
  lost <- (sparse_pipeline & scores$fold > 2) | (scores$dataset == "blood" & scores$fold == 1)
  lost[sample(which(!lost & !sparse_pipeline), 4)] <- TRUE
  scores[!lost, ]
}

marginal_means <- function(grid) {
  single <- confint(grid, adjust = "none")
  simultaneous <- confint(grid, adjust = "sidak")
  list(
    mean = single$emmean, se = single$SE, df = single$df, low = single$lower.CL, high = single$upper.CL,
    sidak_low = simultaneous$lower.CL, sidak_high = simultaneous$upper.CL
  )
}

tukey_contrasts <- function(grid) {
  table <- summary(emmeans::contrast(grid, "pairwise", adjust = "tukey"), infer = c(TRUE, TRUE))
  with(table, list(estimate = estimate, se = SE, df = df, low = lower.CL, high = upper.CL, p_value = p.value))
}

f_tests <- function(fit) {
  table <- anova(fit, type = "III", ddf = "Satterthwaite")
  list(f = table[["F value"]], df_num = table$NumDF, df_den = table$DenDF, p_value = table[["Pr(>F)"]])
}

mixed_model_values <- function(scores) {
  convergence <- lme4::lmerControl(optCtrl = list(xtol_abs = 1e-12, ftol_abs = 1e-14, xtol_rel = 1e-12))
  fit <- lmerTest::lmer(score ~ dataset * learner + (1 | fold), data = scores, control = convergence)
  # emmeans remarks on each margin that the model has an interaction.
  grid <- function(factors) suppressMessages(emmeans::emmeans(fit, factors, lmer.df = "satterthwaite"))
  c(
    list(variance_fold = lme4::VarCorr(fit)$fold[[1]], variance_residual = sigma(fit)^2),
    with_prefix("anova_", f_tests(fit)),
    with_prefix("emm_", marginal_means(grid(~ dataset * learner))),
    with_prefix("emm_by_dataset_", marginal_means(grid(~dataset))),
    with_prefix("emm_by_learner_", marginal_means(grid(~learner))),
    with_prefix("tukey_cells_", tukey_contrasts(grid(~ dataset * learner))),
    with_prefix("tukey_dataset_", tukey_contrasts(grid(~dataset))),
    with_prefix("tukey_learner_", tukey_contrasts(grid(~learner))),
    with_prefix("tukey_learner_within_dataset_", tukey_contrasts(grid(~ learner | dataset)))
  )
}

mixed_model_case <- function(folder) {
  balanced <- through_csv(simulate_scores(), folder, "scores.csv")
  unbalanced <- through_csv(unbalance(balanced), folder, "scores_unbalanced.csv")
  c(mixed_model_values(balanced), with_prefix("unbalanced_", mixed_model_values(unbalanced)))
}
