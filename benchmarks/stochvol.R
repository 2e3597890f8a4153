# Time stochvol on a file of returns. Writes its draws, and prints the CPU seconds that they took.
arguments <- commandArgs(trailingOnly = TRUE)
y <- scan(arguments[1], quiet = TRUE)
set.seed(as.integer(arguments[3]))
seconds <- system.time(fit <- stochvol::svsample(
  y, draws = 40000, burnin = 1000, keeptime = "last", quiet = TRUE,
  priorspec = stochvol::specify_priors(
    mu = stochvol::sv_normal(0, sqrt(10)),
    phi = stochvol::sv_beta(20, 1.5),
    sigma2 = stochvol::sv_gamma(0.5, 0.5))))
write.csv(as.matrix(fit$para)[, c("mu", "phi", "sigma")], arguments[2], row.names = FALSE)
cat(seconds[["user.self"]] + seconds[["sys.self"]])
