"""From a `pm.Model` to posterior draws, by NUTS or ADVI."""
