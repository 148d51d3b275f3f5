"""Moving memories between stores: export, import, and merging what arrives."""
