"""Summaries of large batches of posteriors that share one prior."""
