"""The demos that ./run demo starts."""
