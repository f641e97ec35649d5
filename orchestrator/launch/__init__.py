"""Starting processes: hosts, brokers, certificates and Slurm."""
