"""Air quality indices, by the standards of China, the United States and Europe."""
