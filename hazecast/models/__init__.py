"""The torch models. Serving never imports this package."""
