"""The results of measuring, in the versioned formats that are stored and printed."""
