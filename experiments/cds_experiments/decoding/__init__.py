"""`cds-gym decode`: every receiver on one measured capture.

`symbols` says what the labels stand for, `receivers` trains and scores, and `report` writes the results.
"""
