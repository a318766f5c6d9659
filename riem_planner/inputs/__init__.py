"""Values, files, YAML and XML as people write them. Nothing here knows about robots."""
