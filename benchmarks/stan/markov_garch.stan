// Two-regime Markov-switching GARCH with normal errors and the default priors of pymc_afts.
data {
  int N;
  vector[N] y;
  real scale;
}
parameters {
  vector<offset=2>[2] stay_raw;
  vector<offset=3.6>[2] persistence_raw;
  vector<offset=-2.4>[2] share_raw;
  real<offset=0.02, multiplier=0.04> intercept_raw;
  real log_sd;
  real<lower=0> gap;
}
transformed parameters {
  real intercept = scale * intercept_raw;
  vector[2] stay = inv_logit(stay_raw);
  vector[2] persistence = inv_logit(persistence_raw);
  vector[2] alpha = persistence .* inv_logit(share_raw);
  vector[2] beta = persistence - alpha;
  vector[2] omega = square(scale) * exp(2 * log_sd + gap * [-1, 1]') .* (1 - persistence);
}
model {
  row_vector[N] squares = square(y - intercept)';
  matrix[2, N] logp;
  for (k in 1:2) {
    row_vector[N] h;
    h[1] = omega[k] + persistence[k] * square(scale);
    for (t in 2:N) h[t] = fma(beta[k], h[t - 1], fma(alpha[k], squares[t - 1], omega[k]));
    logp[k] = -0.5 * (log(h) + squares ./ h);
  }
  target += hmm_marginal(logp, [[stay[1], 1 - stay[1]], [1 - stay[2], stay[2]]],
                         (1 - reverse(stay)) / (2 - sum(stay)));
  stay_raw ~ logistic(2, 0.4);
  persistence_raw ~ logistic(3.6, 0.65);
  share_raw ~ logistic(-2.4, 0.4);
  intercept_raw ~ cauchy(0.02, 0.04);
  log_sd ~ logistic(-0.15, 0.3);
  gap ~ gamma(3, 3 / 0.6);
}
