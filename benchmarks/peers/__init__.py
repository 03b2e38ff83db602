"""The programs that streameval is measured against. `contenders.run_peer` describes how they are called.

Each gets the fastest decoder and client settings that we know of. None sweeps thresholds, keeps more than one
window length, copes with a bad record or serves metrics; each says what else it leaves out.
"""
