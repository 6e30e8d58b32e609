"""The benchmark behind "make bench".  Every figure is a ratio within one run, or a bound.

measuring.py   clusters, timings, the check of the rows, and the report
orders.py      the data and the two models that most parts use
refreshing.py  parts about one refresh: refresh, choice, basics, growth, memory
serving.py     parts about a busy or an idle server: writers, lag, idle
planning.py    the part about many models: plan
tpch.py        the part about TPC-H, with tpch_data.sql and tpch_queries.sql
chart.py       the picture of the refresh part
"""
