"""Does each row belong to its cluster?"""
