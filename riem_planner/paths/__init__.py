"""The geometry of paths that a motion has to follow: lines, arcs and given joint paths."""
