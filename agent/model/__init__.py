"""The world model: named heads, fitted by the whole team."""
