"""Speed, as ratios against plain implementations timed in the same run."""
