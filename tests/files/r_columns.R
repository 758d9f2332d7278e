# Writes r_columns.rds and r_sequence.rds. Run it in this folder.
d <- data.frame(
  grade = factor(c("low", NA, "high"), c("low", "high"), ordered = TRUE),
  deferred = as.character(c(1L, NA, 3L)),
  flag = c(TRUE, NA, FALSE),
  region = c("NA", NA, "01"),
  row.names = c("a", "b", "c")
)
d$sex <- haven::labelled(c(1, 2, 1), c(male = 1, female = 2))
d$pain <- haven::labelled_spss(c(0, 4, 98), c(none = 0, worst = 10), na_range = c(90, 99))
d$money <- structure(c(1, 2, 3), class = "currency")
d$pair <- matrix(1:6, 3)
d$items <- list(1, 2, 3)
saveRDS(d, "r_columns.rds")
saveRDS(structure(list(x = 1:1e9), class = "data.frame", row.names = c(NA, -1000000000L)), "r_sequence.rds")
