# Three raters, whose biases set the three forms of the intraclass correlation apart.

simulate_ratings <- function(subjects = 18) {
  bias <- c(first = 0, second = 3, third = -2)
  ratings <- outer(rnorm(subjects, mean = 30, sd = 5), bias, "+") + rnorm(subjects * length(bias), sd = 2)
  data.frame(subject = seq_len(subjects), round(ratings))
}

icc_case <- function(folder) {
  ratings <- through_csv(simulate_ratings(), folder, "ratings.csv")
  results <- psych::ICC(subset(ratings, select = -subject), lmer = FALSE)$results
  types <- c(
    icc_1_1 = "ICC1", icc_2_1 = "ICC2", icc_3_1 = "ICC3", icc_1_k = "ICC1k", icc_2_k = "ICC2k", icc_3_k = "ICC3k"
  )
  values <- lapply(names(types), function(key) {
    row <- results[results$type == types[[key]], ]
    with_limits(key, row$ICC, row[c("lower bound", "upper bound")])
  })
  do.call(c, values)
}
