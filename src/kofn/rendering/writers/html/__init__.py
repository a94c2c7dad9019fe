"""The HTML page, with its template, styles and script."""
