"""What several of the operators here need. Like them it is built on the public API, and is no part of it."""
