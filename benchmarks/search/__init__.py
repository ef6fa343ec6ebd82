"""How much compute a search needs, on recorded learning curves and a simulated clock."""
