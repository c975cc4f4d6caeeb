"""Passes from IR to IR. Each is a frozen dataclass that is called on a function.

They compose in this order, and any may be left out: Transfers or Retype or Uncontract, Guard,
Batch, Shadow, Stochastic or Emulate, Barriers, Strict.
What a pass adds has no site, so later passes leave it alone.
"""
