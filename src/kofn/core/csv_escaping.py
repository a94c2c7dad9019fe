"""The patterns by which saved CSV text is kept from running as a formula, and read back."""

FORMULA_START_PATTERN = r"'*(?:\s*[=+\-@]|[\t\r])"
"""Leading apostrophes match too, so that removing one always undoes the escaping."""

ESCAPED_FORMULA_PATTERN = f"^'({FORMULA_START_PATTERN})"
"""The start of escaped text. Group 1 is the start of the original text."""
