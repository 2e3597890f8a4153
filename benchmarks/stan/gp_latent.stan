// One beta path, sampled with its hyperparameters in the centred form that the article uses.
data {
  int<lower=1> dates;
  vector[dates] x;
  vector[dates] y;
}
transformed data {
  array[dates] real time = linspaced_array(dates, 1, dates);
}
parameters {
  real<lower=0> length_scale;
  real<lower=0> amplitude;
  real<lower=0> sigma;
  vector[dates] beta;
}
model {
  matrix[dates, dates] kernel = gp_exp_quad_cov(time, amplitude, length_scale);
  length_scale ~ inv_gamma(5, 5);
  amplitude ~ normal(0.5, 1);
  sigma ~ std_normal();
  beta ~ multi_normal_cholesky(zeros_vector(dates), cholesky_decompose(add_diag(kernel, 1e-9)));
  y ~ normal(beta .* x, sigma);
}
