"""Loading and checking what users supply: topology files, code and logs."""
