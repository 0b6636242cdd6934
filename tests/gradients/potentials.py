"""Small interatomic potentials, each written in the style of a published family."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn


def mlp(*widths, activation=nn.SiLU):
    layers = [nn.Linear(a, b) for a, b in pairwise(widths)]
    return nn.Sequential(*[part for layer in layers for part in (layer, activation())][:-1])


def forces_of(energy: Tensor, places: Tensor) -> Tensor:
    slope = torch.autograd.grad([energy.sum()], [places])[0]
    assert slope is not None
    return -slope


def envelope(length: Tensor, cutoff: float) -> Tensor:
    return 0.5 * torch.cos(length * (math.pi / cutoff)) + 0.5


class PerSpecies(nn.Module):
    """Symmetry functions of pairs and triples, and an ensemble of networks for each element."""

    def __init__(self):
        super().__init__()
        self.register_buffer("shifts", torch.linspace(0.8, 3.0, 8))
        self.members = nn.ModuleList(
            nn.ModuleList(mlp(28, 16, 1, activation=nn.CELU) for _ in range(3)) for _ in range(2)
        )

    def forward(self, species: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        places = places.detach().requires_grad_(True)
        count = places.size(0)
        pairs = torch.triu_indices(count, count, 1)
        fixed = places.detach().index_select(0, pairs.view(-1)).view(2, -1, 3)
        pairs = pairs.index_select(
            1, ((fixed[0] - fixed[1]).norm(2, -1) <= 3.2).nonzero().flatten()
        )
        vectors = places[pairs[0]] - places[pairs[1]]
        lengths = vectors.norm(2, -1).unsqueeze(1)
        terms = torch.exp(-4 * (lengths - self.shifts) ** 2) * envelope(lengths, 3.2)
        radial = terms.new_zeros((count * 3, 8))
        slots = pairs * 3 + species[pairs].flip(0)
        radial.index_add_(0, slots[0], terms)
        radial.index_add_(0, slots[1], terms)
        triples = (pairs[0].unsqueeze(0) == pairs[0].unsqueeze(1)).triu(1).nonzero()
        first, second = vectors[triples[:, 0]], vectors[triples[:, 1]]
        angles = torch.acos(0.95 * nn.functional.cosine_similarity(first, second)).unsqueeze(1)
        waves = ((1 + torch.cos(angles - self.shifts[:4])) / 2) ** 8.0
        angular = terms.new_zeros((count, 4)).index_add(0, pairs[0][triples[:, 0]], waves)
        features, total = torch.cat([radial.view(count, 24), angular], 1), places.new_zeros(())
        for member in self.members:
            energies = features.new_zeros(count)
            for element, network in enumerate(member):
                mask = species == element
                chosen = mask.nonzero().flatten()
                if chosen.size(0) > 0:
                    energies.masked_scatter_(mask, network(features[chosen]).flatten())
            total = total + energies.sum()
        return total.detach() / 2, forces_of(total / 2, places)


class Filters(nn.Module):
    """Messages through continuous filters, with forces from `backward`."""

    def __init__(self):
        super().__init__()
        self.embedding, self.head = nn.Embedding(3, 16), mlp(16, 8, 1)
        self.filters = nn.ModuleList(mlp(8, 16, 16, activation=nn.Softplus) for _ in range(2))
        self.register_buffer("shifts", torch.linspace(0.0, 3.0, 8))

    def forward(self, species: Tensor, places: Tensor) -> tuple[Tensor, Tensor]:
        places.requires_grad_(True)
        distances = torch.cdist(places, places)
        with torch.no_grad():
            edges = ((distances < 3.0) & ~torch.eye(places.size(0), dtype=torch.bool)).nonzero().t()
        lengths, h = distances[edges[0], edges[1]].unsqueeze(-1), self.embedding(species)
        for network in self.filters:
            weights = network(torch.exp(-((lengths - self.shifts) ** 2))) * envelope(lengths, 3.0)
            index = edges[0].unsqueeze(1).expand_as(weights)
            h = h + torch.zeros_like(h).scatter_add_(0, index, h[edges[1]] * weights)
        energy = self.head(nn.functional.layer_norm(h, [16])).sum()
        energy.backward()
        return energy.detach(), -places.grad


def harmonics(vectors: Tensor) -> Tensor:
    x, y, z = nn.functional.normalize(vectors, dim=-1).unbind(-1)
    second = [x * z, x * y, y.pow(2) - 0.5 * (x.pow(2) + z.pow(2)), y * z, z.pow(2) - x.pow(2)]
    return torch.stack([torch.ones_like(x), x, y, z] + second, -1)  # noqa: RUF005


class Equivariant(nn.Module):
    """Spherical harmonics and tensor products over a dict, with the stress from a strain."""

    def __init__(self):
        super().__init__()
        self.embedding, self.radial, self.head = nn.Embedding(3, 8), mlp(6, 16, 8), mlp(16, 8, 1)
        self.coupling = nn.Parameter(torch.randn(9, 9, 8) / 9)
        self.register_buffer("waves", torch.arange(1.0, 7.0) * math.pi / 3)

    def forward(self, data: dict[str, Tensor], stress: bool = False) -> dict[str, Tensor | None]:
        data["places"].requires_grad_(True)
        places, (senders, receivers) = data["places"], data["edges"].unbind(0)
        strain = torch.zeros(3, 3, dtype=places.dtype)
        if stress:
            strain.requires_grad_(True)
            places = places + torch.einsum("ni,ij->nj", places, 0.5 * (strain + strain.t()))
        vectors = places[receivers] - places[senders]
        lengths = torch.linalg.norm(vectors, dim=-1, keepdim=True)
        decay = (1 - 21 * (lengths / 3) ** 5 + 35 * (lengths / 3) ** 6) * (lengths < 3)
        weights = self.radial(torch.sin(self.waves * lengths) / lengths * decay)
        h = self.embedding(data["species"])
        messages = torch.einsum("ec,em->ecm", h[senders] * weights, harmonics(vectors))
        summed = messages.new_zeros(h.size(0), 8, 9).index_add_(0, receivers, messages)
        products = torch.einsum("nci,ncj,ijc->nc", summed, summed, self.coupling)
        energy = self.head(torch.cat([summed[:, :, 0], products], -1)).sum(0)
        seeds = torch.jit.annotate(list[Tensor | None], [torch.ones_like(energy)])
        inputs = [data["places"], strain] if stress else [data["places"]]
        found = torch.autograd.grad([energy], inputs, seeds, allow_unused=True)
        slope = found[0]
        forces = torch.zeros_like(places) if slope is None else -slope
        return {"energy": energy, "forces": forces, "stress": found[1] if stress else None}


class Smooth(nn.Module):
    """A padded list of nearest neighbours, a descriptor of their matrix, and a virial by atom."""

    def __init__(self):
        super().__init__()
        self.embed, self.fit = mlp(1, 8, 8, activation=nn.Tanh), mlp(32, 16, 1, activation=nn.Tanh)

    def forward(self, species: Tensor, places: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        count = places.size(0)
        gaps = torch.linalg.norm(places.unsqueeze(0) - places.unsqueeze(1), dim=-1)
        gaps, order = torch.sort(torch.cat([gaps, gaps.new_full((count, 5), 9.0)], 1))
        neighbours = order[:, 1:6].masked_fill(gaps[:, 1:6] > 3, -1)
        places = places.reshape(-1).view(count, 3).requires_grad_(True)
        mask = (neighbours >= 0).unsqueeze(-1)
        index = (neighbours * mask.squeeze(-1)).view(-1, 1).expand(-1, 3)
        vectors = torch.gather(places, 0, index).view(count, 5, 3) - places.unsqueeze(1)
        lengths = torch.linalg.norm(vectors + 9 * ~mask, dim=-1, keepdim=True)
        u = torch.clamp((lengths - 0.5) / 2.5, 0, 1)
        matrix = (
            torch.cat([1 / lengths, vectors / lengths**2], -1) * (1 - u * u * (3 - 2 * u)) * mask
        )
        moments = matrix.transpose(1, 2) @ self.embed(matrix[:, :, :1])
        descriptor = moments.transpose(1, 2) @ moments[:, :, :4]
        energies = self.fit(descriptor.view(count, 32)) + species.unsqueeze(1)
        slope = torch.autograd.grad([energies.sum()], [places], create_graph=True)[0]
        assert slope is not None
        moment = (places.detach() * energies).sum(0)[0] + (slope * slope).sum()
        return energies.detach(), -slope.detach(), forces_of(moment, places)


def molecule(count, dtype):
    generator = torch.Generator().manual_seed(count)
    grid = torch.cartesian_prod(*[torch.arange(3.0)] * 3)[:count]
    places = 1.3 * grid + 0.1 * torch.randn(count, 3, generator=generator)
    return torch.randint(3, (count,), generator=generator), places.to(dtype)


def graph(count, dtype, stress):
    species, places = molecule(count, dtype)
    near = (torch.cdist(places, places) < 3) & ~torch.eye(count, dtype=torch.bool)
    return {"species": species, "places": places, "edges": near.nonzero().t().contiguous()}, stress
