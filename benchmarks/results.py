"""Results as the manual shows them."""


def print_table(header, rows):
    """Print a Markdown table, with an empty line after it."""
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |")
    print(flush=True)


def span(values, digits):
    """The least and the greatest of some numbers, as text."""
    least, most = (f"{value:.{digits}f}" for value in (min(values), max(values)))
    return least if least == most else f"{least} to {most}"
