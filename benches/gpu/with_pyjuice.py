"""The circuit in PyJuice 2.6.3, with its largest blocks, its CUDA graphs and its optional CUTLASS kernels."""

import random
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import pyjuice as juice
import torch
from pyjuice.layer.kernels import c as cuda_kernels
from pyjuice.layer.kernels.c import input_layers
from pyjuice.nodes import CircuitNodes

import peer
from with_blockspn import sum_scopes
from workload import PSEUDOCOUNT, SHADES, STEP_SIZE, Circuit, Figures, Workload

# As in PyJuice's own structures.
LARGEST_BLOCK = 1024
# Where a layer notes whether its CUDA kernel or its Triton kernel was the faster.
CHOICES = {
    "upward": "_cached_fw_cuda_choice",
    "downward": "_cached_bk_ele_choice",
    "statistics": "_cached_bk_par_choice",
}


def build_cuda_kernels() -> bool:
    """Compiles them side by side, into a cache on disk. PyJuice would compile one after another."""
    # While one thread probes for the compiler's flags, PyJuice tells the others that there are none.
    cuda_kernels._compile_flags()
    builds = cuda_kernels.is_available, cuda_kernels.ele_is_available, cuda_kernels.par_is_available
    with ThreadPoolExecutor() as pool:
        return all(pool.map(lambda build: build(), builds))


class Structure:
    """Makes the nodes of blockspn's circuit, block for block."""

    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self.block_size = min(circuit.width, LARGEST_BLOCK)
        self.blocks = circuit.width // self.block_size

    def leaf(self, column: int) -> CircuitNodes:
        return juice.inputs(column, self.blocks, juice.distributions.Categorical(num_cats=SHADES))

    def product(self, factors: Sequence[CircuitNodes]) -> CircuitNodes:
        if self.circuit.product == "reduce":
            return juice.multiply(*factors)
        nodes = torch.arange(self.circuit.width)
        return juice.multiply(*factors, edge_ids=torch.cartesian_prod(nodes, nodes), sparse_edges=True)

    def sum(self, product: CircuitNodes) -> CircuitNodes:
        return juice.summate(product, num_node_blocks=self.blocks)

    def balanced_tree(self, columns: Sequence[int]) -> CircuitNodes:
        halves = peer.halves(columns)
        return self.product(
            [self.sum(self.balanced_tree(half)) if len(half) > 1 else self.leaf(half[0]) for half in halves]
        )

    def tree_of(self, scopes: Sequence[Sequence[int]]) -> CircuitNodes:
        highest = {column: self.leaf(column) for column in range(self.circuit.variables)}

        def product(scope: Sequence[int]) -> CircuitNodes:
            return self.product(list({id(highest[column]): highest[column] for column in scope}.values()))

        for scope in scopes:
            highest |= dict.fromkeys(scope, self.sum(product(scope)))
        return product(list(highest))

    def root(self, workload: Workload) -> CircuitNodes:
        circuit = self.circuit
        with juice.set_block_size(self.block_size):
            if circuit.structure == "trees":
                columns = range(circuit.variables)
                orders = (random.sample(columns, len(columns)) for _ in range(circuit.repetitions))
                tops = [self.balanced_tree(order) for order in orders]
            else:
                tops = [self.tree_of(sum_scopes(circuit, workload.rows()))]
            return juice.summate(*tops, num_node_blocks=1, block_size=1)


class Contender:
    def __init__(self, workload: Workload, device: str) -> None:
        random.seed(0)
        torch.manual_seed(0)
        # Calling `backward` directly avoids the wait for the device that its autograd hook makes.
        torch.set_grad_enabled(False)
        root = Structure(workload.circuit).root(workload)
        if device != "cuda":
            raise RuntimeError("the structure builds, but PyJuice needs a GPU to compile it")

        self.circuit = juice.compile(root, verbose=False)
        self.has_cuda_kernels = build_cuda_kernels()
        self.circuit.to(0)
        self.rows = peer.batches(workload, self.circuit.device)
        self.records_graphs = False
        self.train(self.rows[0])  # Compiles the Triton kernels.
        torch.cuda.synchronize()
        self.free_buffers()

    def free_buffers(self) -> None:
        """Leaves the GPU's memory to the cells that are timed first. PyJuice makes these again."""
        for name in "node_mars", "element_mars", "node_flows", "element_flows":
            setattr(self.circuit, name, None)
        for layer in self.circuit.layers():
            layer._bk_ele_scratch = None
        torch.cuda.empty_cache()

    def score(self, rows: torch.Tensor) -> torch.Tensor:
        log_likelihoods: torch.Tensor = self.circuit(rows, record_cudagraph=self.records_graphs)
        return log_likelihoods

    def train(self, rows: torch.Tensor) -> None:
        self.score(rows)
        self.circuit.backward(rows, flows_memory=0.0, record_cudagraph=self.records_graphs)
        self.circuit.mini_batch_em(step_size=STEP_SIZE, pseudocount=PSEUDOCOUNT)

    def choices(self, name: str) -> list[dict[object, object]]:
        return [getattr(layer, name) for layer in self.circuit.layers() if hasattr(layer, name)]

    def tune_again(self) -> None:
        """PyJuice chose its kernels by timing them while other processes had the GPU too."""
        for name in CHOICES.values():
            for cache in self.choices(name):
                cache.clear()
        self.train(self.rows[0])
        self.free_buffers()

    def kernels(self) -> Figures:
        """How many layers ran a CUDA kernel in each pass. The others ran Triton's."""
        figures: Figures = {
            "has_cuda_kernels": self.has_cuda_kernels,
            "cuda leaves": input_layers.cat_backward_is_available(),
            "sum_layers": len(self.choices(CHOICES["upward"])),
        }
        for task, name in CHOICES.items():
            figures[f"cuda {task}"] = sum("cuda" in str(list(cache.values())) for cache in self.choices(name))
        return figures

    def measure(self) -> Figures:
        self.tune_again()
        self.records_graphs = True
        return peer.measure(self.rows, self.train, self.score) | self.kernels()
