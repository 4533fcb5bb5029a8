"""From a declared model to a fitted, certified classifier."""
