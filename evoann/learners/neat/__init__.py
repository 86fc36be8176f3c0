"""NEAT (Stanley and Miikkulainen, 2002). Section and equation numbers refer to that paper."""
