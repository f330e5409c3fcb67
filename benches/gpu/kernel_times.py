"""Print where blockspn's time on the GPU goes, kernel by kernel, by PyTorch's profiler.

python benches/gpu/kernel_times.py DATA CIRCUIT:BATCH:PRECISION...
"""

import sys
from pathlib import Path

from torch.profiler import ProfilerActivity, profile

from with_blockspn import FIRST_UPDATES, Contender
from workload import CIRCUITS, Workload, timed_batches

LEAST_SHARE = 0.01


def main() -> None:
    circuits = {circuit.name: circuit for circuit in CIRCUITS}
    for case in sys.argv[2:]:
        circuit, batch, precision = case.split(":")
        workload = Workload(circuits[circuit], int(batch), Path(sys.argv[1]))
        contender, updates = Contender(workload, "cuda"), FIRST_UPDATES + 2 * timed_batches(workload)
        with profile(activities=[ProfilerActivity.CUDA]) as profiler:
            _, step = contender.fit(precision)
        print(f"{case}: {1e3 * step:.2f} ms an update; launches and ms an update:", flush=True)
        for kernel in sorted(profiler.key_averages(), key=lambda kernel: -kernel.device_time_total):
            seconds = 1e-6 * kernel.device_time_total / updates
            if seconds > LEAST_SHARE * step:
                print(
                    f"  {kernel.key[:24]:24} {kernel.count / updates:6.1f} {1e3 * seconds:8.3f}", flush=True
                )


if __name__ == "__main__":
    main()
