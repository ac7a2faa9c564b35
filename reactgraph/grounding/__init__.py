"""Find where the figures, addresses and quotations in a text came from."""
