"""Text as people type it and as we show it."""
