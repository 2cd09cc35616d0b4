"""What the public API reads: the register, through a connection that reaches nothing else."""
