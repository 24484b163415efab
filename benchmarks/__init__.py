"""Runs graphingest and its peers as whole processes, checks their outputs and prints the ratios."""
