// Runs one scenario against the stand-in, and prints "right" or "wrong" for its result.
// usage: host SCENARIO [faulty]
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#include "../driver.h"
#include "pass.cuh"

namespace {

using Floats = std::vector<float>;

constexpr size_t count = 192, bytes = count * sizeof(float);
constexpr char ptx[] = ".entry copy( .entry copy_four( .entry broadcast( .entry mirror( .entry relay( "
                       ".entry sum( .entry split_barrier( .entry multiply(";
bool faulty;

void check(CUresult result) {
    if (result == CUDA_SUCCESS) return;
    printf("error %d\n", int(result));
    exit(1);
}

Floats ramp() {
    Floats values(count);
    std::iota(values.begin(), values.end(), 0.f);
    return values;
}

// A context with two streams, an input that holds `ramp` and an output that nothing has written.
struct Device {
    CUmodule module;
    CUstream stream, side;
    CUevent event;
    CUdeviceptr in, out;

    Device() {
        CUcontext context;
        check(cuInit(0));
        check(cuDevicePrimaryCtxRetain(&context, 0));
        check(cuCtxSetCurrent(context));
        check(cuModuleLoadData(&module, ptx));
        check(cuStreamCreate(&stream, 1));
        check(cuStreamCreate(&side, 1));
        check(cuEventCreate(&event, 0));
        check(cuMemAlloc_v2(&in, bytes));
        check(cuMemAlloc_v2(&out, bytes));
        upload(ramp());
        check(cuStreamSynchronize(stream));
    }

    ~Device() {
        check(cuMemFree_v2(in));
        check(cuMemFree_v2(out));
    }

    void upload(const Floats &values) { check(cuMemcpyHtoDAsync_v2(in, values.data(), bytes, stream)); }

    Floats download(size_t length = count) {
        Floats values(length);
        check(cuMemcpyDtoHAsync_v2(values.data(), out, length * sizeof(float), stream));
        return values;
    }

    void launch(const char *name, unsigned blocks, unsigned threads, uint32_t first = 0) {
        CUfunction function;
        Pass pass{static_cast<float *>(in), static_cast<float *>(out), faulty};
        void *parameters[] = {&pass, &first};
        check(cuModuleGetFunction(&function, module, name));
        check(cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, stream, parameters, nullptr));
    }

    void copy(int32_t shift = 0) { launch("copy", count / 64, 64, shift); }

    void order(CUstream earlier, CUstream later) {
        check(cuEventRecord(event, earlier));
        check(cuStreamWaitEvent(later, event, 0));
    }
};

bool copies(Device &device, int32_t shift) {
    device.copy(shift);
    return device.download() == ramp();
}

bool broadcasts(Device &device, uint32_t source) {
    // Twice, since what the first launch leaves in shared memory must not rescue the second.
    for (int i = 0; i < 2; i++) device.launch("broadcast", 1, 64, source);
    return device.download(64) == Floats(64, 1);
}

bool multiplies(Device &device) {
    Floats in(count);
    for (size_t i = 0; i < count; i++) in[i] = std::sin(i + 1.f);
    device.upload(in);
    device.launch("multiply", 1, 32);
    const Floats product = device.download(128);
    const auto eleven_bits = [](double x, double (*to_integer)(double)) {
        return std::ldexp(to_integer(std::ldexp(x, 10 - std::ilogb(x))), std::ilogb(x) - 10);
    };
    for (size_t i = 0; i < product.size(); i++) {
        double exact = 0;
        for (size_t k = 0; k < 8; k++)
            exact += eleven_bits(in[i / 8 * 8 + k], trunc) * eleven_bits(in[128 + k * 8 + i % 8], trunc);
        if (!(std::abs(product[i] - exact) < 2e-6)) return false;
    }
    return true;
}

bool replays_graph(Device &device) {
    CUgraph graph;
    CUgraphExec executable;
    check(cuStreamBeginCapture_v2(device.stream, 1));
    device.launch("sum", 1, 64);
    if (CUdeviceptr extra; faulty) check(cuMemAlloc_v2(&extra, 1));
    check(cuStreamEndCapture(device.stream, &graph));
    check(cuGraphInstantiateWithFlags(&executable, graph, 0));
    check(cuGraphDestroy(graph));
    check(cuMemsetD8Async(device.out, 0, bytes, device.stream));
    for (int i = 0; i < 3; i++) check(cuGraphLaunch(executable, device.stream));
    check(cuGraphExecDestroy(executable));
    return device.download(1)[0] == 3 * 2016 && stand_in_count("launches") == 1 &&
           stand_in_count("graph_launches") == 3 && stand_in_count("bytes_to_device") == bytes &&
           stand_in_count("bytes_to_host") == sizeof(float) && stand_in_count("live_allocations") == 2;
}

bool sums(Device &device) {
    check(cuMemsetD8Async(device.out, 0, bytes, device.stream));
    device.launch("sum", 5, 64);
    return device.download(1)[0] == 5 * 2016;
}

bool sums_in_parallel(Device &) {
    bool right[4];
    std::vector<std::thread> threads;
    for (bool &result : right)
        threads.emplace_back([&result] {
            Device device;
            result = true;
            for (int i = 0; i < 50; i++) result &= sums(device);
        });
    for (std::thread &thread : threads) thread.join();
    return right[0] && right[1] && right[2] && right[3];
}

const std::map<std::string, bool (*)(Device &)> scenarios = {
    {"overrun", [](Device &device) { return copies(device, faulty); }},
    {"underrun", [](Device &device) { return copies(device, -faulty); }},
    {"long-copy", [](Device &device) { return device.download(count + faulty).size() == count; }},
    {"unwritten",
     [](Device &device) {
         if (!faulty) device.copy();
         return device.download(1)[0] == 0;
     }},
    {"float4",
     [](Device &device) {
         device.launch("copy_four", 1, 32);
         return device.download(4) == Floats{0, 1, 2, 3};
     }},
    {"shared-overrun",
     [](Device &device) {
         device.launch("mirror", 1, 64);
         return device.download(2) == Floats{63, 62};
     }},
    {"barrier-after-first", [](Device &device) { return broadcasts(device, 0); }},
    {"barrier-after-last", [](Device &device) { return broadcasts(device, 63); }},
    {"split-barrier",
     [](Device &device) {
         if (faulty) device.launch("split_barrier", 1, 64);
         return copies(device, 0);
     }},
    {"block-order",
     [](Device &device) {
         device.launch("relay", 1 + faulty, 32);
         return device.download(1 + faulty).back() == 1;
     }},
    {"shuffle", sums},
    {"block-size",
     [](Device &device) {
         device.launch("copy", 1, faulty ? 96 : 64);
         return true;
     }},
    {"absent-kernel",
     [](Device &device) {
         CUfunction function;
         if (faulty) check(cuModuleLoadData(&device.module, ".entry copy_four("));
         check(cuModuleGetFunction(&function, device.module, "copy"));
         return true;
     }},
    {"context",
     [](Device &device) {
         if (faulty) std::thread([&] { device.copy(); }).join();
         return true;
     }},
    {"read-before-write",
     [](Device &device) {
         check(cuMemsetD8Async(device.in, 0, bytes, device.side));
         if (!faulty) device.order(device.side, device.stream);
         device.copy();
         return device.download() == Floats(count, 0);
     }},
    {"write-before-read",
     [](Device &device) {
         device.copy();
         if (!faulty) device.order(device.stream, device.side);
         check(cuMemsetD8Async(device.in, 0, bytes, device.side));
         device.order(device.side, device.stream);
         return device.download() == ramp();
     }},
    {"pinned",
     [](Device &device) {
         void *pinned;
         check(cuMemHostAlloc(&pinned, bytes, 0));
         check(cuMemcpyDtoHAsync_v2(pinned, device.in, bytes, device.stream));
         check(cuEventRecord(device.event, device.stream));
         if (!faulty) check(cuEventSynchronize(device.event));
         const bool arrived = static_cast<float *>(pinned)[5] == 5;
         check(cuMemFreeHost(pinned));
         return arrived;
     }},
    {"graph", replays_graph},
    {"mma", multiplies},
    {"threads", sums_in_parallel},
};

} // namespace

int main(int argc, char **argv) {
    faulty = argc > 2;
    Device device;
    puts(scenarios.at(argv[1])(device) ? "right" : "wrong");
}
