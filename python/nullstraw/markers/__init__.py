"""Which columns set each group apart?"""
