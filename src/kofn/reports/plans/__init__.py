"""Reports on study designs and sample sizes."""
