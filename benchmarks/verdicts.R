# For verdicts.py: lmerTest's best fit to each model, and lme4's numbers at statsmodels' own variance ratios.
suppressPackageStartupMessages(library(lmerTest))

# MixedLM's convention: the observed information of the fixed effects and variance parameters together.
compute_joint_se <- function(fit) {
  parts <- lme4::getME(fit, c("X", "y", "Zt", "Lambdat", "Lind", "beta", "theta"))
  fixed <- seq_along(parts$beta)
  is_reml <- lme4::isREML(fit)
  compute_negative_loglik <- function(parameters) {
    Lambdat <- parts$Lambdat
    Lambdat@x <- parameters[-fixed][parts$Lind]
    R <- chol(diag(length(parts$y)) + crossprod(as.matrix(Lambdat %*% parts$Zt)))
    X <- backsolve(R, parts$X, transpose = TRUE)
    e <- backsolve(R, parts$y, transpose = TRUE) - X %*% parameters[fixed]
    df <- length(e) - is_reml * ncol(X)
    sum(log(diag(R))) + is_reml * c(determinant(crossprod(X))$modulus) / 2 + df * log(sum(e^2)) / 2
  }
  steps <- 1e-3 * c(coef(summary(fit))[, 2], pmax(abs(parts$theta), 1e-3))
  information <- optimHess(c(parts$beta, parts$theta), compute_negative_loglik, control = list(ndeps = steps))
  unname(sqrt(diag(solve(information)))[fixed])
}

judge <- function(job) {
  d <- as.data.frame(lapply(job$data, unlist))
  f <- as.formula(paste("y ~ x +", job$random))
  controls <- list(lmerControl("bobyqa", optCtrl = list(rhoend = 1e-10)), lmerControl("Nelder_Mead"), lmerControl())
  fits <- lapply(controls, function(control) lmer(f, d, REML = job$reml, control = control))
  best <- fits[[which.max(sapply(fits, logLik) + c(1e-9, 0, 0))]]
  deviance <- lme4::lmer(f, d, REML = job$reml, devFunOnly = TRUE)
  loglik <- -deviance(unlist(job$theta)) / 2
  shortfall <- c(logLik(best)) - loglik
  needs_joint_se <- !isSingular(best) && shortfall > 1e-4 && shortfall <= 0.01
  list(
    se = if (needs_joint_se) compute_joint_se(best) else unname(coef(summary(best))[, 2]),
    optimum = c(logLik(best)), singular = isSingular(best), table = unname(coef(summary(best))),
    loglik = loglik, coef = environment(deviance)$pp$beta(1)
  )
}

jobs <- jsonlite::parse_json(file("stdin"))
cat(jsonlite::toJSON(suppressMessages(suppressWarnings(lapply(jobs, judge))), digits = NA, auto_unbox = TRUE))
