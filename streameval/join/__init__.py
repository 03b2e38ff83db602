"""Delayed labels.

    inputs ─► routers ─► G-join-routed ─► matchers ─► output topic
              (stateless, by id)          └─► G-join-state, from which their local store is rebuilt

Every replica is both. Each step from one topic to the next is one transaction.
"""
