"""The search index, ranking and embeddings."""
