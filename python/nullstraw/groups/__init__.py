"""Are neighbouring clusters apart, or slices of one cloud?"""
