"""Reports and tables as text for a terminal."""
