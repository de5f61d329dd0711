"""Building a commit, or fetching its artifact, and installing it on the hosts."""
