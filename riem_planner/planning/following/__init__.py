"""Planning a task that has paths: tracing them, cutting them into phases, timing and solving."""
