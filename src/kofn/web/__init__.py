"""The browser app of `kofn explore`."""
