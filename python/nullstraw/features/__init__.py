"""Which columns drive the principal components, and how many components are real?"""
