// The same posterior with beta integrated out: y ~ N(0, diag(x) K diag(x) + sigma^2 I).
data {
  int<lower=1> dates;
  vector[dates] x;
  vector[dates] y;
}
transformed data {
  array[dates] real time = linspaced_array(dates, 1, dates);
  matrix[dates, dates] products = x * x';
}
parameters {
  real<lower=0> length_scale;
  real<lower=0> amplitude;
  real<lower=0> sigma;
}
model {
  matrix[dates, dates] signal = gp_exp_quad_cov(time, amplitude, length_scale) .* products;
  length_scale ~ inv_gamma(5, 5);
  amplitude ~ normal(0.5, 1);
  sigma ~ std_normal();
  y ~ multi_normal_cholesky(zeros_vector(dates), cholesky_decompose(add_diag(signal, sigma ^ 2)));
}
