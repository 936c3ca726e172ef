"""Each module times shardwright beside a peer in the same run, and prints ratios."""
