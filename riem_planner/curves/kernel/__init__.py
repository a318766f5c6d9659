"""The compiled evaluation of splines."""
