"""Delayed labels.

    inputs ─► routers ─► G-join-routed ─► matchers ─► output topic
              (stateless, by id)          └─► G-join-state, from which their local store is rebuilt

Every replica has a router and a matcher, and takes the time from G-join-clock. Each step from one topic to the next is
one transaction.
"""
