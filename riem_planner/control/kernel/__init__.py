"""The compiled part of stopping: the search for the hardest braking along a path."""
