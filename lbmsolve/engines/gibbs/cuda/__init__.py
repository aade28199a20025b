"""The `gibbs` chains on an NVIDIA GPU. Nothing here is imported unless a run asks for one."""
