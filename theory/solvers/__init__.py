"""What `solve` is made of, and the runs of one method on the user's own data."""
