"""Slow transcriptions of the papers' equations, one node at a time, that share no package code."""

import math

import torch
from torch.nn.functional import leaky_relu


def incoming(edge_index, edge_sign, node, sign=None):
    """Return (edge, source) for the edges into a node, of one sign or of all."""
    return [
        (edge, source)
        for edge, (source, target) in enumerate(edge_index.t().tolist())
        if target == node and (sign is None or edge_sign[edge].sign() == sign)
    ]


def adjacency(edge_index, edge_sign, sign, shape, edge_weight=None, mean=True):
    """Return the dense [targets, sources] matrix that averages or sums one sign's neighbours."""
    out = torch.zeros(shape, dtype=torch.float64)
    for node in range(shape[0]):
        edges = incoming(edge_index, edge_sign, node, sign)
        for edge, source in edges:
            weight = 1.0 if edge_weight is None else edge_weight[edge]
            out[node, source] += weight / (len(edges) if mean else 1)
    return out


def means(x, root, edge_index, edge_sign, edge_weight):
    shape = (len(root), len(x))
    return [adjacency(edge_index, edge_sign, sign, shape, edge_weight) for sign in (1, -1, 0)]


def affine(neighbor_lin, root_lin, neighbors, root):
    """W (neighbours ⊕ root) + b, with W split in two."""
    if root_lin is None:
        return neighbor_lin(neighbors)
    weight = torch.cat([neighbor_lin.weight, root_lin.weight], dim=1)
    out = torch.cat([neighbors, root], dim=1) @ weight.t()
    return out if root_lin.bias is None else out + root_lin.bias


def balanced(conv, x, root, edge_index, edge_sign, edge_weight=None):
    if conv.form == "attention":
        return attention(conv, x, root, edge_index, edge_sign, edge_weight)
    pos, neg, _ = means(x, root, edge_index, edge_sign, edge_weight)
    if conv.first_aggr:  # ESSRec eq. 5 and 7
        inputs = (pos @ x, root), (neg @ x, root)
    else:
        (p, n), (own_p, own_n) = x.chunk(2, dim=1), root.chunk(2, dim=1)
        if conv.form == "essrec":  # eq. 8 and 9
            out = torch.cat([(pos @ p + neg @ n) / 2, (neg @ p + pos @ n) / 2], dim=1)
            return out + root if conv.self_term else out
        inputs = (
            (torch.cat([pos @ p, neg @ n], dim=1), own_p),
            (torch.cat([pos @ n, neg @ p], dim=1), own_n),
        )
    p = affine(conv.lin_pos_l, conv.lin_pos_r, *inputs[0])
    n = affine(conv.lin_neg_l, conv.lin_neg_r, *inputs[1])
    return torch.cat([p, n], dim=1)


def attention(conv, x, root, edge_index, edge_sign, edge_weight):
    """SiNP eq. 7 to 10."""
    rows = []
    for node in range(len(root)):
        row = []
        sides = (conv.lin_pos_l, conv.lin_pos_r), (conv.lin_neg_l, conv.lin_neg_r)
        for side, (lin, root_lin) in enumerate(sides):
            if conv.first_aggr:
                own, reads = root[node], [(1 - 2 * side, x)]
            else:
                halves = x.chunk(2, dim=1)
                own, reads = root[node].chunk(2)[side], [(1, halves[side]), (-1, halves[1 - side])]
            own = (root_lin or lin)(own)
            terms = [(1.0, own)] if conv.self_term else []
            for sign, features in reads:
                for edge, source in incoming(edge_index, edge_sign, node, sign):
                    weight = 1.0 if edge_weight is None else edge_weight[edge]
                    terms.append((weight, lin(features[source])))
            for head in range(conv.heads):
                a, b = (t[side * conv.heads + head] for t in (conv.att_receiver, conv.att_sender))
                mine = own.chunk(conv.heads)[head]
                values = [(weight, z.chunk(conv.heads)[head]) for weight, z in terms]
                odds = [leaky_relu(a @ mine + b @ z, 0.2).exp() for _, z in values]
                parts = [o / sum(odds) * w * z for o, (w, z) in zip(odds, values, strict=True)]
                row.append(sum(parts, 0 * mine))
        rows.append(torch.cat(row))
    return torch.stack(rows) + (0 if conv.bias is None else conv.bias)


def neutral(conv, x, root, edge_index, edge_sign, edge_weight=None):
    pos, neg, zero = means(x, root, edge_index, edge_sign, edge_weight)
    if conv.first_aggr:  # ESSRec eq. 6
        return affine(conv.lin_l, conv.lin_r, zero @ x, root)
    p, n, o = x.chunk(3, dim=1)
    out = (pos @ o + neg @ o + zero @ p + zero @ n + zero @ o) / 5  # eq. 10
    return out + root.chunk(3, dim=1)[2] if conv.self_term else out


def directed(conv, x, root, edge_index, edge_sign, edge_weight=None):
    pos, neg, _ = means(x, root, edge_index, edge_sign, edge_weight)
    out = affine(conv.lin_in, conv.lin_root, torch.cat([pos @ x, neg @ x], dim=1), root)
    if root is not x:
        return out
    pos, neg, _ = means(x, x, edge_index.flip(0), edge_sign, edge_weight)
    return out + conv.lin_out(torch.cat([pos @ x, neg @ x], dim=1))


def cosine(x, root, edge_index):
    """ESSRec eq. 4."""
    out = [x.new_zeros(0)]
    for source, target in edge_index.t().tolist():
        length = x[source].norm() * root[target].norm()
        out.append((x[source] @ root[target] / (length if length > 0 else 1)).view(1))
    return torch.cat(out)


def reconstruct(layer, x, root, edge_index, edge_sign, edge_weight=None):
    out = torch.zeros(edge_index.size(1), dtype=torch.long)
    for edge, similarity in enumerate(cosine(x, root, edge_index)):
        if edge_sign[edge] > 0 and similarity >= layer.beta:
            out[edge] = 1
        if edge_sign[edge] < 0 and similarity < layer.beta:
            out[edge] = -1
    return out


def polarities(edge_index, edge_sign, num_nodes, smoothing):
    """SiNP eq. 1."""
    out = []
    for node in range(num_nodes):
        counts = [len(incoming(edge_index, edge_sign, node, s)) + smoothing for s in (1, -1)]
        out.append([-math.log(count / sum(counts)) for count in counts])
    return out


def encode_distances(layer, point, weighted_targets):
    """SiNP eq. 2 to 5 for one node."""
    code = torch.zeros(layer.num_bins, dtype=torch.float64)
    for weight, target in weighted_targets:
        slot = int(math.dist(point, target) / (layer.max_distance / layer.num_bins))
        code[min(slot, layer.num_bins - 1)] += weight
    if layer.aggr == "mean" and weighted_targets:
        code = code / len(weighted_targets)
    return layer.act(layer.lin.weight @ code + layer.lin.bias)


def polarity(layer, x, root, edge_index, edge_sign, edge_weight=None):
    own = theirs = polarities(edge_index, edge_sign, len(root), layer.smoothing)
    if root is not x:
        theirs = polarities(edge_index.flip(0), edge_sign, len(x), layer.smoothing)
    rows = []
    for node in range(len(root)):
        targets = [
            (1.0 if edge_weight is None else edge_weight[edge], theirs[source])
            for edge, source in incoming(edge_index, edge_sign, node)
        ]
        rows.append(encode_distances(layer, own[node], targets))
    return torch.stack(rows)
