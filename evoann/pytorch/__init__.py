"""Training a PyTorch module of the user's. torch is imported only once there is one."""
