# Calls the installed R package and returns what it computed at each stage.
suppressMessages({
  library(drkm4mc)
  library(MASS)
  library(dplyr)
})

seen <- new.env()

# The package does not return its quadratic program's bounds or objective, so watch the call.
invisible(suppressMessages(trace(
  "quadprog", where = asNamespace("drkm4mc"), print = FALSE,
  exit = quote(assign("program", c(returnValue(), list(ub = ub)), envir = seen))
)))

# Save a closure that acts as the one at `path`, and keeps all that its fitted models return.
watched <- function(path, name) {
  wrapper <- function(...) {
    model <- readRDS(path)(...)
    function(...) {
      value <- model(...)
      seen[[name]] <- c(seen[[name]], list(as.matrix(value)))
      value
    }
  }
  force(path)
  force(name)
  file <- tempfile(fileext = ".RDS")
  saveRDS(wrapper, file)
  file
}

stages <- function(folder, family, method, kernel, lam, sigma, px, B, seed, train, test) {
  seen$chances <- seen$draws <- list()
  training <- get(paste0("trainingMisCov", family))
  testing <- get(paste0("testingMisCov", family))
  ps <- watched(file.path(folder, "ModelPS1.RDS"), "chances")
  imp <- watched(file.path(folder, "ModelImp1.RDS"), "draws")
  on.exit(unlink(c(ps, imp)))
  set.seed(seed)
  fit <- suppressWarnings(training(train, px, kernel, method, lam, sigma, ps, imp, B, "cv"))
  chances <- seen$chances
  risk <- suppressWarnings(testing(fit, test))
  fit$testPurpose <- "testing"
  alpha <- fit[[paste0("hatAlpha", method)]]
  points <- if (method == "DR") fit$Zful else fit$ZCC
  k <- if (kernel == "RBF") kernlab::rbfdot(sigma) else suppressMessages(kernlab::vanilladot())
  K <- kernlab::kernelMatrix(k, test[, seq_len(ncol(points))], points)
  out <- list(
    points = points, alpha = alpha, risk = risk,
    objective = seen$program$fval, dual = seen$program$x, bounds = seen$program$ub,
    f = K %*% (if (method == "DR") alpha else alpha * fit$YCC),
    labels = suppressWarnings(testing(fit, test)), draws = unlist(seen$draws)
  )
  names(chances) <- sprintf("chance%d", seq_along(chances))
  c(lapply(c(out, chances), as.double), list(fields = names(fit)))
}
