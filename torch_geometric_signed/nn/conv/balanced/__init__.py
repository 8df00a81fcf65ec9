"""The three forms of ``BalancedSignedConv``. Each adds its parameters and computes its output."""
