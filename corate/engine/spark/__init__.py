"""Starting Spark, and moving blocks through it."""
