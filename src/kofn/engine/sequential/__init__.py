"""Decision boundaries and exact probabilities for studies, including those that stop early."""
