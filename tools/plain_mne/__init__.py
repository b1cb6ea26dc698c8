"""Each study as a plain MNE script: the yardstick for the recipes' speed and their numbers.

They share no signal processing or statistics with mubridge. They borrow only the two decision
rules that MNE lacks: which channels are bad, and which components are the eyes or the heart.
"""
