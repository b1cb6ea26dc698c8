"""Models scored over a folder of people. `evaluating.py` joins the parts."""
