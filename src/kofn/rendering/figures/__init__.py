"""Drawing of charts with matplotlib."""
