"""The layers, one in each file. `torch_geometric_signed.nn` exports them."""
