"""Compiled code: free functions over flat float32 memory."""
