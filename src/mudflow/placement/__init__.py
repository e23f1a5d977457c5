"""`auto` for drawn gates: keep the lab's shapes, and move them with each sample's clouds."""
