"""First guesses of a motion, from which the solver starts, one file each.

`planning.seeds.catalogue` lists them. `quintics` has the curves that several of them build on.
"""
