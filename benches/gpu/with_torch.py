"""Random trees in plain PyTorch: log values, a batched matrix product a level, and EM by autograd."""

from collections.abc import Sequence

import torch

import peer
from workload import PSEUDOCOUNT, SHADES, STEP_SIZE, Circuit, Figures, Workload


def distributions(*shape: int) -> torch.Tensor:
    """Random probabilities that add up to 1 along axis 1."""
    return torch.rand(shape).mul(4).softmax(1).requires_grad_()


class Trees:
    """Values are [block, row, node], with the blocks of one tree together and siblings side by side."""

    def __init__(self, circuit: Circuit) -> None:
        w = self.circuit = circuit

        # Halving ends in a level of pairs and single leaves, above which the tree is perfect.
        regions: list[Sequence[int]] = [range(w.variables)]
        while max(map(len, regions)) > 2:
            regions = [half for region in regions for half in peer.halves(region)]
        is_pair = torch.tensor([len(region) == 2 for region in regions] * w.repetitions)
        self.pairs = int(is_pair.sum())
        self.places = is_pair.int().argsort(descending=True, stable=True).argsort()
        orders = torch.stack([torch.randperm(w.variables) for _ in range(w.repetitions)])
        paired, single = orders.tensor_split([2 * self.pairs // w.repetitions], dim=1)
        self.columns = torch.cat([paired.flatten(), single.flatten()])

        upper_levels = range(len(regions).bit_length() - 2, 0, -1)
        blocks = [self.pairs, *(w.repetitions << level for level in upper_levels)]
        self.leaves = distributions(len(self.columns), SHADES, w.width)
        self.weights = [distributions(count, w.products_per_region, w.width) for count in blocks]
        self.root = distributions(1, w.repetitions * w.products_per_region, 1)
        self.parameters = [self.leaves, *self.weights, self.root]

    def products(self, values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The products of siblings as linear values, and the logarithms of their scales."""
        scales = values.detach().amax(2, keepdim=True)
        left, right = torch.unflatten((values - scales).exp(), 0, (-1, 2)).unbind(1)
        scale = scales[0::2] + scales[1::2]
        if self.circuit.product == "reduce":
            return left * right, scale
        return (left.unsqueeze(3) * right.unsqueeze(2)).flatten(2), scale

    def sums(self, values: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
        products, scale = self.products(values)
        return torch.bmm(products, weights).log() + scale

    def log_likelihood(self, rows: torch.Tensor) -> torch.Tensor:
        starts = torch.arange(len(self.columns)).unsqueeze(1) * SHADES
        leaves = torch.nn.functional.embedding(rows.T[self.columns] + starts, self.leaves.flatten(0, 1)).log()
        paired, single = leaves.tensor_split([2 * self.pairs])
        values = torch.cat([self.sums(paired, self.weights[0]), single]).index_select(0, self.places)
        for weights in self.weights[1:]:
            values = self.sums(values, weights)
        products, scale = self.products(values)
        trees = torch.bmm(products, self.root.view(len(products), -1, 1)).log() + scale
        return trees.logsumexp(0).squeeze(1)

    def score(self, rows: torch.Tensor) -> torch.Tensor:
        with torch.no_grad():
            return self.log_likelihood(rows)

    def train(self, rows: torch.Tensor) -> None:
        gradients = torch.autograd.grad(self.log_likelihood(rows).sum(), self.parameters)
        with torch.no_grad():
            for parameter, gradient in zip(self.parameters, gradients, strict=True):
                counts = parameter * gradient + PSEUDOCOUNT / parameter.shape[1]
                parameter.lerp_(counts / counts.sum(1, keepdim=True), STEP_SIZE)


class Contender:
    def __init__(self, workload: Workload, device: str) -> None:
        self.workload, self.device = workload, torch.device(device)
        torch.manual_seed(0)
        torch.set_float32_matmul_precision("high")

    def measure(self) -> Figures:
        torch.set_default_device(self.device)
        trees = Trees(self.workload.circuit)
        figures = peer.measure(peer.batches(self.workload, self.device), trees.train, trees.score)
        return figures | {"parameters": sum(parameter.numel() for parameter in trees.parameters)}
