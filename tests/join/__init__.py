"""Tests of `streameval join`."""
