"""The typed records that stages exchange, and the schema of every table."""
