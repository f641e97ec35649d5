"""Users' environments behind flat arrays and one gate for actions."""
