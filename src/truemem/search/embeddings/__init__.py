"""Optional search by meaning: a model in a worker process, and the vectors that it has made."""
