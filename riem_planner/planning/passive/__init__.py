"""Planning for a robot with joints that have no motor."""
