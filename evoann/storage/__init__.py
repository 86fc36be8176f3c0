"""Files that evoann writes: the archive format, atomic writes, and what may be overwritten."""
