"""Layers and losses for signed graphs."""

from torch_geometric_signed.nn.conv.balanced_signed_conv import BalancedSignedConv
from torch_geometric_signed.nn.conv.consistency_reconstruct import ConsistencyReconstruct
from torch_geometric_signed.nn.conv.directed_signed_conv import DirectedSignedConv
from torch_geometric_signed.nn.conv.neutral_conv import NeutralConv
from torch_geometric_signed.nn.conv.pair_encoding import PairEncoding
from torch_geometric_signed.nn.conv.polarity_encoding import PolarityEncoding
from torch_geometric_signed.nn.conv.signed_message_passing import SignedMessagePassing
from torch_geometric_signed.nn.signed_cut_loss import signed_cut_loss

__all__ = [
    "BalancedSignedConv",
    "ConsistencyReconstruct",
    "DirectedSignedConv",
    "NeutralConv",
    "PairEncoding",
    "PolarityEncoding",
    "SignedMessagePassing",
    "signed_cut_loss",
]
