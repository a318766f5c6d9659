"""The shapes of links and objects, and the convex pieces that cover them."""
