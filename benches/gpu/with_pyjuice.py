"""The circuit in PyJuice 2.6.3, with its largest blocks, its CUDA graphs and its optional CUTLASS kernels."""

import random
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import pyjuice as juice
import torch
from pyjuice.layer.kernels import c as cutlass_kernels
from pyjuice.nodes import CircuitNodes

import peer
from workload import PSEUDOCOUNT, STEP_SIZE, Figures, Precision, Workload, halves


def build_cutlass_kernels() -> bool:
    """Compiles them side by side, into a cache on disk. PyJuice would compile one after another."""
    builds = cutlass_kernels.is_available, cutlass_kernels.ele_is_available, cutlass_kernels.par_is_available
    with ThreadPoolExecutor() as pool:
        return all(pool.map(lambda build: build(), builds))


def structure(w: Workload) -> CircuitNodes:
    nodes = torch.arange(w.width)

    def product(columns: Sequence[int]) -> CircuitNodes:
        factors = map(region, halves(columns))
        if w.product == "reduce":
            return juice.multiply(*factors)
        return juice.multiply(*factors, edge_ids=torch.cartesian_prod(nodes, nodes), sparse_edges=True)

    def region(columns: Sequence[int]) -> CircuitNodes:
        if len(columns) == 1:
            leaf = juice.distributions.Categorical(num_cats=w.categories)
            return juice.inputs(columns[0], num_node_blocks=1, dist=leaf)
        return juice.summate(product(columns), num_node_blocks=1)

    with juice.set_block_size(w.width):
        tops = [product(random.sample(range(w.variables), w.variables)) for _ in range(w.repetitions)]
        return juice.summate(*tops, num_node_blocks=1, block_size=1)


class Contender:
    def __init__(self, workload: Workload, precision: Precision, device: str) -> None:
        random.seed(0)
        torch.manual_seed(0)
        # Calling `backward` directly avoids the wait for the device that its autograd hook makes.
        torch.set_grad_enabled(False)
        root = structure(workload)
        if device != "cuda":
            raise RuntimeError("the structure builds, but PyJuice needs a GPU to compile it")

        self.circuit = juice.compile(root, verbose=False)
        self.has_cutlass = precision == "fast" and build_cutlass_kernels()
        self.circuit.to(0)
        self.rows = peer.batches(workload, self.circuit.device)
        self.options = {"force_use_fp32": precision == "full", "record_cudagraph": False}
        self.train(self.rows[0])  # Compiles the Triton kernels.
        torch.cuda.synchronize()
        torch.cuda.empty_cache()

    def score(self, rows: torch.Tensor) -> torch.Tensor:
        log_likelihoods: torch.Tensor = self.circuit(rows, **self.options)
        return log_likelihoods

    def train(self, rows: torch.Tensor) -> None:
        self.score(rows)
        self.circuit.backward(rows, flows_memory=0.0, **self.options)
        self.circuit.mini_batch_em(step_size=STEP_SIZE, pseudocount=PSEUDOCOUNT)

    def tune_again(self) -> None:
        """PyJuice chose its kernels by timing them while other processes had the GPU too."""
        for layer in self.circuit.layers():
            for name, cache in vars(layer).items():
                if name.startswith("_cached_") and name.endswith("_choice"):
                    cache.clear()
        self.train(self.rows[0])

    def measure(self) -> Figures:
        self.tune_again()
        self.options["record_cudagraph"] = True
        return peer.measure(self.rows, self.train, self.score) | {"cutlass": self.has_cutlass}
