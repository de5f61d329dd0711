"""Files that users copy into their own programs, to time parts of them."""
