"""The 3D view: what it shows, as plain data, and how viser shows that in a page or live."""
