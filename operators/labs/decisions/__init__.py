"""Pure functions: which cluster each node goes to, and what a lab's status says."""
