// ARCH(2), with or without a smooth transition, normal errors, and the default priors of pymc_afts.
data {
  int N;
  vector[N] y;
  real scale;
  int<lower=0, upper=1> smooth;
}
parameters {
  real<offset=0.02, multiplier=0.04> intercept_raw;
  real persistence_raw, omega_raw;
  real<lower=0, upper=1> first;
  vector[smooth] gamma0_raw, gamma1_raw;
  vector<offset=log(10)>[smooth] speed_raw;
}
transformed parameters {
  real intercept = scale * intercept_raw;
  real persistence = inv_logit(persistence_raw);
  real omega = square(scale) * sqrt(1 - persistence) * exp(omega_raw);
  real gamma0 = smooth ? 2 * omega * tanh(gamma0_raw[1] / 2) : 0;
  real gamma1 = smooth ? persistence * first * (4 * inv_logit(gamma1_raw[1]) - 2) : 0;
  omega -= gamma0 / 2;
}
model {
  vector[N] e = y - intercept;
  vector[N + 2] squares = append_row(rep_vector(square(scale), 2), square(e));
  vector[N] last = squares[2:N + 1];
  vector[N] h = omega + (persistence * first - gamma1 / 2) * last
                + persistence * (1 - first) * squares[1:N];
  if (smooth)
    h += (gamma0 + gamma1 * last)
         .* append_row(0.5, inv_logit(exp(speed_raw[1]) / scale * e[1:N - 1]));
  e ~ normal(0, sqrt(h));
  intercept_raw ~ cauchy(0.02, 0.04);
  persistence_raw ~ logistic(-0.8 + 0.7 * log(2), 0.65);
  omega_raw ~ logistic(log1m(persistence) / 2 + 0.1, 0.4);
  first ~ beta(2, 1.5);
  gamma0_raw ~ logistic(0, 0.35);
  gamma1_raw ~ logistic(-0.4, 0.6);
  speed_raw ~ logistic(log(10), 0.3);
}
