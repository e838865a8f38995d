"""Users' files: matrices, tables and pictures."""
