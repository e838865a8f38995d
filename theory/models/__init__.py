"""What is estimated: priors, Bayes denoisers, threshold schedules, `Model` and `Problem`."""
