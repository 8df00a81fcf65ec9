"""Layers for signed graphs."""

from torch_geometric_signed.nn.balanced_signed_conv import BalancedSignedConv
from torch_geometric_signed.nn.consistency_reconstruct import ConsistencyReconstruct
from torch_geometric_signed.nn.directed_signed_conv import DirectedSignedConv
from torch_geometric_signed.nn.neutral_conv import NeutralConv
from torch_geometric_signed.nn.pair_encoding import PairEncoding
from torch_geometric_signed.nn.polarity_encoding import PolarityEncoding
from torch_geometric_signed.nn.signed_message_passing import SignedMessagePassing

__all__ = [
    "BalancedSignedConv",
    "ConsistencyReconstruct",
    "DirectedSignedConv",
    "NeutralConv",
    "PairEncoding",
    "PolarityEncoding",
    "SignedMessagePassing",
]
