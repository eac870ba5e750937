"""Writing to the terminal."""

EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}


def plain(text: str) -> str:
    """Spell out control characters, so that a job's name or an adapter's log cannot drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else c.encode("unicode_escape").decode() for c in text)
