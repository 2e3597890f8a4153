// GARCH(1, 1) with t errors and the default priors of pymc_afts, plus any of: unit persistence,
// an MA term, variance in the mean, a regressor in mean and variance, and Hansen's skew.
data {
  int N;
  vector[N] y, x;
  real scale;
  int<lower=0, upper=1> integrated, moving_average, in_mean, regressor, skewed;
}
transformed data {
  real x_scale = sd(x) * sqrt((N - 1.0) / N);
  vector[N] centred = (x - mean(x)) / x_scale;
}
parameters {
  real<offset=0.02, multiplier=0.04> intercept_raw;
  vector<offset=3.6>[1 - integrated] persistence_raw;
  real<offset=-2.4> share_raw;
  real<offset=(integrated ? -4.5 : -1.8)> omega_raw;
  real<offset=log(5)> nu_raw;
  vector<multiplier=0.1>[moving_average] theta_raw;
  vector<multiplier=0.1>[in_mean] premium_raw;
  vector<multiplier=0.1>[regressor] coef_raw, variance_coef_raw;
  vector<multiplier=0.1>[skewed] skew_raw;
}
transformed parameters {
  real total = integrated ? 1 : inv_logit(persistence_raw[1]);
  real omega = square(scale) * (integrated ? 1 : sqrt(1 - total)) * exp(omega_raw);
  real alpha = total * inv_logit(share_raw);
  real beta = total - alpha;
  real nu = 2 + exp(nu_raw);
}
model {
  real theta = moving_average ? -tanh(theta_raw[1]) : 0;
  real premium = in_mean ? premium_raw[1] / scale : 0;
  vector[N] e = y - scale * intercept_raw;
  vector[N] h = rep_vector(omega, N);
  if (regressor) {
    e -= scale * coef_raw[1] * centred;
    h = omega * exp(variance_coef_raw[1] * centred);
  }
  h[1] += total * square(scale);
  for (t in 1:N) {
    if (t > 1) h[t] = fma(beta, h[t - 1], fma(alpha, square(e[t - 1]), h[t]));
    if (t > 1 && moving_average) e[t] -= theta * e[t - 1];
    if (in_mean) e[t] -= premium * h[t];
  }
  if (skewed) {
    real skew = tanh(skew_raw[1]);
    real a = 4 * skew * exp(lgamma((nu + 1) / 2) - lgamma(nu / 2)) * sqrt((nu - 2) / pi()) / (nu - 1);
    real b = sqrt(1 + 3 * square(skew) - square(a));
    real left = sqrt((nu - 2) / nu) * (1 - skew);
    real right = sqrt((nu - 2) / nu) * (1 + skew);
    vector[N] z = b * e .* inv_sqrt(h) + a;
    for (t in 1:N) z[t] /= z[t] < 0 ? left : right;
    z ~ student_t(nu, 0, 1);
    target += N * (log(b) - log((nu - 2) / nu) / 2) - sum(log(h)) / 2;
  } else {
    e ~ student_t(nu, 0, sqrt(h * ((nu - 2) / nu)));
  }
  intercept_raw ~ cauchy(0.02, 0.04);
  persistence_raw ~ logistic(3.6, 0.65);
  share_raw ~ logistic(-2.4, 0.4);
  omega_raw ~ logistic(integrated ? -4.5 : log1m(total) / 2 + 0.1, integrated ? 0.8 : 0.4);
  nu_raw ~ logistic(log(5), 0.35);
  theta_raw ~ student_t(4, 0, 0.15);
  premium_raw ~ student_t(4, 0, 0.1);
  coef_raw ~ normal(0, 2);
  variance_coef_raw ~ std_normal();
  skew_raw ~ logistic(0, 0.08);
}
