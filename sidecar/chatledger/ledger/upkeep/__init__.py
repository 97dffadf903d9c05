"""Background work: pruning, vacuuming, and updating the search index."""
