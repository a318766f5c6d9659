"""The verdict on a motion, by Pinocchio and Coal. It uses nothing of the solver."""
