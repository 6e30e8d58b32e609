"""The differential tester: generated models, changed and refreshed, against PostgreSQL's own answers.

choices.py      random decisions that can be replayed and simplified
schemas.py      tables, rows and batches of changes
expressions.py  and queries.py: SQL that has one right answer
cases.py        the format of test/cases, and what it means for a case to pass
rounds.py       many models at once in one database
shrinking.py    from a failure to a small case
"""
