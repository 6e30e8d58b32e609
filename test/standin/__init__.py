"""A strict stand-in for a Snowflake account, written from the documentation of its SQL API and dynamic tables.

It checks requests and statements and keeps a catalog of objects.  It runs no queries, so it holds no rows.
"""
from .faults import Fault
from .keys import Keys, new_user_key, private_pem
from .server import StandIn
from .target import ORDERS, Target

__all__ = ["ORDERS", "Fault", "Keys", "StandIn", "Target", "new_user_key", "private_pem"]
