"""K-means, PAM, Leiden and users' clusterers behind one protocol, and choosing K."""
