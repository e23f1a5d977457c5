"""Simulated populations for the clustering tests."""

import numpy as np


def separated(events, channels, populations, seed=0):
    """Each population is positive for its own set of channels. Returns values and populations."""
    random = np.random.default_rng(seed)
    patterns = random.choice(2**channels, populations, replace=False)
    centres = 3 * (patterns[:, None] >> np.arange(channels) & 1)
    shares = np.linspace(1, 3, populations)
    truth = random.choice(populations, events, p=shares / shares.sum())
    return random.normal(centres[truth], 0.25).astype(np.float32), truth
