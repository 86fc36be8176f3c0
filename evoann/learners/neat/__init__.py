"""NEAT (Stanley and Miikkulainen, 2002). Each file names the section that it follows."""
