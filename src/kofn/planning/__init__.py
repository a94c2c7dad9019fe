"""Study designs: their stopping rule, operating characteristics and sample sizes."""
