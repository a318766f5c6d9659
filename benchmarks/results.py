"""Results as the manual shows them."""

from itertools import chain


def print_table(header, rows):
    """Print a Markdown table, with an empty line after it. Each row is shown once it is made."""
    for cells in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    print(flush=True)


def span(values, digits):
    """The least and the greatest of some numbers, as text."""
    least, most = (f"{value:.{digits}f}" for value in (min(values), max(values)))
    return least if least == most else f"{least} to {most}"
