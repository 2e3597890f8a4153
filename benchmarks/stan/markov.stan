// A two-regime AR with the default priors of pymc_afts, summed out by hmm_marginal.
functions {
  vector from_partial(vector partial) {
    vector[rows(partial)] phi = partial;
    for (k in 2:rows(partial)) {
      vector[k - 1] earlier = phi[1:k - 1];
      phi[1:k - 1] = earlier - partial[k] * reverse(earlier);
    }
    return phi;
  }
}
data {
  int N, K;
  vector[N] y;
  matrix[N, K] lags;
  real scale, centre;
  int<lower=0, upper=1> by_level;
}
parameters {
  vector<offset=2>[2] stay_raw;
  vector[K] common;
  array[2] vector[K] partial;
  real level, log_sd, contrast;
  real<lower=0> gap;
}
transformed parameters {
  vector[2] stay = inv_logit(stay_raw);
  vector[2] ordering = gap * [-0.5, 0.5]';
  vector[2] other = contrast * [1, -1]' / sqrt2();
  vector[2] sigma = scale * exp(log_sd + (by_level ? other : ordering));
}
model {
  array[2] vector[K] phi = {from_partial(tanh(partial[1])), from_partial(tanh(partial[2]))};
  vector[2] intercept = centre * (1 - (sum(phi[1]) + sum(phi[2])) / 2)
                        + scale * (level + (by_level ? ordering : other));
  matrix[2, N] logp;
  for (k in 1:2) {
    vector[N] e = K ? y - intercept[k] - lags * phi[k] : y - intercept[k];
    logp[k] = (square(e) * (-0.5 / square(sigma[k])) - log(sigma[k]))';
    partial[k] ~ normal(common, 0.15);
  }
  target += hmm_marginal(logp, [[stay[1], 1 - stay[1]], [1 - stay[2], stay[2]]],
                         (1 - reverse(stay)) / (2 - sum(stay)));
  stay_raw ~ logistic(2, 0.4);
  for (k in 1:K) common[k] ~ student_t(4, 0, 0.4 / k);
  level ~ normal(0, 0.7);
  log_sd ~ logistic(-0.15, 0.3);
  gap ~ gamma(by_level ? 12 : 3, by_level ? 12 / 1.3 : 3 / 0.6);
  contrast ~ logistic(0, (by_level ? 0.11 : 0.25) / sqrt2());
}
