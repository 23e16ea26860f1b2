"""The general tracker that ships with the package, and what it does with no run or store."""
