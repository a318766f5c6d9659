"""The motions in a recording, and how good they were."""
