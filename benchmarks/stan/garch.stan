// AR-GARCH, GJR-GARCH and TAR-GARCH with the default priors of pymc_afts.
data {
  int N, K;
  vector[N] y;
  matrix[N, K] lags;
  real scale;
  int<lower=0, upper=1> leverage, threshold, student;
}
parameters {
  vector[K] partial;
  real<offset=0.02, multiplier=0.04> intercept_raw;
  real<offset=3.6> persistence_raw;
  real<offset=-2.4> share_raw;
  real<offset=-1.8> omega_raw;
  vector<offset=0.7>[leverage] gamma_raw;
  vector<multiplier=0.06>[threshold] delta_raw;
  vector<offset=log(5)>[student] nu_raw;
}
transformed parameters {
  real intercept = scale * intercept_raw;
  real persistence = inv_logit(persistence_raw);
  real omega = square(scale) * sqrt(1 - persistence) * exp(omega_raw);
  real alpha = persistence * inv_logit(share_raw);
  real beta = persistence - alpha;
  real gamma = leverage ? alpha * (4 * inv_logit(gamma_raw[1]) - 2) : 0;
  real delta = threshold ? beta * (4 * inv_logit(delta_raw[1]) - 2) : 0;
  alpha -= gamma / 2;
  beta -= delta / 2;
}
model {
  vector[K] phi = tanh(partial);
  if (K == 2) phi[1] *= 1 - phi[2];
  vector[N] e = K ? y - intercept - lags * phi : y - intercept;
  vector[N] squares = square(e);
  vector[N] h;
  real alpha_down = alpha + gamma;
  real beta_down = beta + delta;
  h[1] = omega + persistence * square(scale);
  for (t in 2:N)
    h[t] = leverage && e[t - 1] < 0
      ? fma(beta_down, h[t - 1], fma(alpha_down, squares[t - 1], omega))
      : fma(beta, h[t - 1], fma(alpha, squares[t - 1], omega));
  if (student) {
    real nu = 2 + exp(nu_raw[1]);
    e ~ student_t(nu, 0, sqrt(h * ((nu - 2) / nu)));
  } else {
    e ~ normal(0, sqrt(h));
  }
  partial ~ student_t(4, 0, 0.15);
  intercept_raw ~ cauchy(0.02, 0.04);
  persistence_raw ~ logistic(3.6, 0.65);
  share_raw ~ logistic(-2.4, 0.4);
  omega_raw ~ logistic(log1m(persistence) / 2 + 0.1, 0.4);
  gamma_raw ~ logistic(0.7, 0.7);
  delta_raw ~ logistic(0, 0.06);
  nu_raw ~ logistic(log(5), 0.35);
}
