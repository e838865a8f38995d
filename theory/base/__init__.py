"""What every layer needs: input checks, results and the plotting style."""
