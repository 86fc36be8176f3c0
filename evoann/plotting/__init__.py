"""How results look: numbers as text, terminal tables, figure style and the page's frame."""
