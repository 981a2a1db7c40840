"""`make bench`: the product's speed and size, each figure beside a baseline from the same run."""
