// EGARCH(1, 1) with t errors and the default priors of pymc_afts.
data {
  int N;
  vector[N] y;
  real scale;
}
parameters {
  real<offset=0.02, multiplier=0.04> intercept_raw;
  real<offset=3.4> persistence_raw;
  real<offset=log(0.15)> alpha_raw;
  real omega_raw;
  real gamma_raw;
  real<offset=log(5)> nu_raw;
}
transformed parameters {
  real intercept = scale * intercept_raw;
  real persistence = inv_logit(persistence_raw);
  real omega = 2 * log(scale) * (1 - persistence) + (0.003 + 0.4 * (1 - persistence)) * omega_raw;
  real alpha = exp(alpha_raw);
  real gamma = alpha * tanh(gamma_raw);
  real nu = 2 + exp(nu_raw);
}
model {
  vector[N] e = y - intercept;
  vector[N] z, log_sd;
  real base = (omega - alpha * sqrt(2 / pi())) / 2;
  real up = (gamma + alpha) / 2;
  real down = (gamma - alpha) / 2;
  real next = omega / 2 + persistence * log(scale);
  for (t in 1:N) {
    log_sd[t] = next;
    z[t] = e[t] / exp(next);
    if (abs(z[t]) > 8)
      next = fma(persistence, next, base + (z[t] < 0 ? -8 * down : 8 * up));
    else
      next = fma(persistence, next, fma(z[t] < 0 ? down : up, z[t], base));
  }
  z ~ student_t(nu, 0, sqrt((nu - 2) / nu));
  target += -sum(log_sd);
  intercept_raw ~ cauchy(0.02, 0.04);
  persistence_raw ~ logistic(3.4, 0.6);
  alpha_raw ~ logistic(log(0.15), 0.3);
  gamma_raw ~ logistic(-0.35, 0.4);
  omega_raw ~ logistic(0, 1);
  nu_raw ~ logistic(log(5), 0.35);
}
