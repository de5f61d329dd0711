"""Messages about findings, and the channels that carry them."""
