"""One term of an objective: the prox engine, penalties, losses and weights."""
