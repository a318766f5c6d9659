"""What a user gets: the trajectory, its sensitivities and its file."""
