"""The measurements. Each starts the clusters that it needs and adds rows to the table."""
