"""The quantities of a moving robot in which costs, constraints and goals are written.

A term is a formula on a `State`. The solver runs the formula on symbols and compiles what it did;
the verifier runs the same formula on numbers that Pinocchio measured.
"""
