"""First guesses of a motion, from which the solver starts."""
