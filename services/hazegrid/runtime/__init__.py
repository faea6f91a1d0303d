"""What a service is, and the two ways to run one."""
