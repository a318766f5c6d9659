"""Reading mesh files. A file is read whole, in metres and with its parts in place, or refused."""
