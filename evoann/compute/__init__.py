"""What all compiled code builds on: vectors, the matrix product, threads and random streams."""
