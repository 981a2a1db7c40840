"""What real builds need of the cage: their tools on PATH, their caches, and a reason when they are denied."""
