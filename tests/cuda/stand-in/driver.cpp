// The driver API: checks each call as NVIDIA's driver does, or more strictly, under one lock.
#include "driver.h"

#include <cstdio>
#include <cstring>
#include <mutex>
#include <string>
#include <utility>

#include "memory.h"
#include "scheduler.h"
#include "settings.h"
#include "stream.h"

using namespace stand_in;

namespace {

void require(bool condition, CUresult otherwise) {
    if (!condition) throw otherwise;
}

bool faulty(Fault fault) {
    return settings().fault == fault;
}

uintptr_t handles_issued = 0;

// The live objects of one kind. Handles are never reused, so a stale one is always an error.
template <class T> struct Handles {
    std::map<void *, std::shared_ptr<T>> live;

    void *add(T object) {
        void *handle = reinterpret_cast<void *>(++handles_issued);
        live[handle] = std::make_shared<T>(std::move(object));
        return handle;
    }
    T &operator[](void *handle) {
        require(live.count(handle), CUDA_ERROR_INVALID_HANDLE);
        return *live[handle];
    }
    void remove(void *handle) { require(live.erase(handle), CUDA_ERROR_INVALID_HANDLE); }
};

struct Driver {
    std::mutex lock;
    bool initialized = false;
    int context_references = 0;
    Heap device, pinned;
    Handles<std::string> modules;
    Handles<Stream> streams; // There is no default stream.
    Handles<Event> events;
    Handles<Graph> graphs, executables;
    std::map<CUfunction, unsigned> shared_limits;
    uint64_t launches = 0, graph_launches = 0, bytes_to_device = 0, bytes_to_host = 0;
};

// Never destroyed: a host may free its handles while the process exits.
Driver &driver = *new Driver;
const CUcontext primary_context = &driver;
thread_local CUcontext current_context;
thread_local unsigned capture_mode = unsigned(Capture::Mode::global);

enum class Needs { nothing, initialization, context };

// Runs the body of a call, which fails by throwing its result.
template <class Body> CUresult call(Needs needs, Body body) {
    const std::lock_guard guard(driver.lock);
    try {
        require(!faulty(Fault::stub), CUDA_ERROR_STUB_LIBRARY);
        require(needs == Needs::nothing || driver.initialized, CUDA_ERROR_NOT_INITIALIZED);
        if (needs == Needs::context) {
            require(current_context == primary_context, CUDA_ERROR_INVALID_CONTEXT);
            require(driver.context_references > 0, CUDA_ERROR_CONTEXT_IS_DESTROYED);
        }
        body();
        return CUDA_SUCCESS;
    } catch (CUresult error) {
        return error;
    }
}

void require_device(CUdevice device) {
    require(device == 0, CUDA_ERROR_INVALID_DEVICE);
}

void require_on_device(CUdeviceptr start, size_t size) {
    require(size == 0 || driver.device.holds(start, size), CUDA_ERROR_INVALID_VALUE);
}

// A range that starts in pinned memory must end there.
bool is_pinned(const void *start, size_t size) {
    if (!driver.pinned.holds(start, 1)) return false;
    require(driver.pinned.holds(start, size), CUDA_ERROR_INVALID_VALUE);
    return true;
}

[[noreturn]] void invalidate(Capture &capture) {
    capture.invalidated = true;
    throw CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

void require_no_capture() {
    if (capture_mode == unsigned(Capture::Mode::relaxed)) return;
    for (auto &[handle, stream] : driver.streams.live)
        if (stream->capture && stream->capture->restricts_caller()) invalidate(*stream->capture);
}

Stream &uncaptured(CUstream handle) {
    Stream &stream = driver.streams[handle];
    if (stream.capture) fail("events and graph launches inside a capture are not emulated");
    return stream;
}

void *allocate(Heap &heap, size_t size) {
    require_no_capture();
    require(size > 0, CUDA_ERROR_INVALID_VALUE);
    void *start = heap.allocate(size);
    require(start, CUDA_ERROR_OUT_OF_MEMORY);
    return start;
}

void release(Heap &heap, void *start) {
    require_no_capture();
    for (auto &[handle, stream] : driver.streams.live) stream->synchronize();
    require(!start || heap.free(start), CUDA_ERROR_INVALID_VALUE);
}

Work copy(void *to, const void *from, size_t size, uint64_t &counter) {
    return [=, &counter] {
        if (size > 0) memcpy(to, from, size);
        counter += size;
    };
}

std::vector<char> snapshot(const void *start, size_t size) {
    const char *bytes = static_cast<const char *>(start);
    return {bytes, bytes + size};
}

Work checked_launch(const CUDA_KERNEL_NODE_PARAMS &launch) {
    const auto &[function, grid, block, shared_bytes, parameters, extra] = launch;
    require(function, CUDA_ERROR_INVALID_HANDLE);
    const Kernel *kernel = static_cast<const Kernel *>(function);
    const auto within = [](unsigned size, unsigned limit) { return 1 <= size && size <= limit; };
    require(within(grid[0], INT32_MAX) && within(grid[1], 65535) && within(grid[2], 65535),
            CUDA_ERROR_INVALID_VALUE);
    require(within(block[0], kernel->most_threads) && block[1] == 1 && block[2] == 1,
            CUDA_ERROR_INVALID_VALUE);
    require(shared_bytes <= driver.shared_limits[function] && parameters && !extra, CUDA_ERROR_INVALID_VALUE);

    driver.launches++;
    const bool is_lost = faulty(Fault::wrong_tensor_cores) && strstr(kernel->name, "counts_split");
    if (is_lost || faulty(Fault::wrong_results)) return [] {};
    return [kernel, own = Grid{{grid[0], grid[1], grid[2]}, block[0], shared_bytes},
            pass = snapshot(parameters[0], kernel->pass_size),
            first = *static_cast<uint32_t *>(parameters[1])] { run_grid(*kernel, own, pass.data(), first); };
}

struct Description {
    const char *name, *text;
};

Description describe(CUresult error) {
    switch (error) {
#define X(name, code, text)                                                                                  \
    case name: return {#name, text};
        STAND_IN_RESULTS(X)
#undef X
    }
    throw CUDA_ERROR_INVALID_VALUE;
}

} // namespace

// ---- The driver, its device and the context ----

CUresult cuInit(unsigned flags) {
    return call(Needs::nothing, [&] {
        require(flags == 0, CUDA_ERROR_INVALID_VALUE);
        require(!faulty(Fault::no_device), CUDA_ERROR_NO_DEVICE);
        if (!driver.initialized) report_illegal_addresses();
        driver.initialized = true;
    });
}

CUresult cuDriverGetVersion(int *version) {
    return call(Needs::nothing, [&] { *version = faulty(Fault::old_driver) ? 11040 : 13000; });
}

CUresult cuGetErrorName(CUresult error, const char **name) {
    return call(Needs::nothing, [&] { *name = describe(error).name; });
}

CUresult cuGetErrorString(CUresult error, const char **text) {
    return call(Needs::nothing, [&] { *text = describe(error).text; });
}

CUresult cuDeviceGetCount(int *count) {
    return call(Needs::initialization, [&] { *count = 1; });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    return call(Needs::initialization, [&] {
        require_device(ordinal);
        *device = ordinal;
    });
}

CUresult cuDeviceGetName(char *name, int capacity, CUdevice device) {
    return call(Needs::initialization, [&] {
        require_device(device);
        snprintf(name, capacity, "stand-in");
    });
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    return call(Needs::initialization, [&] {
        require_device(device);
        const bool old = faulty(Fault::old_device);
        switch (attribute) {
        case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = 4; return;
        case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = old ? 7 : 9; return;
        case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = old ? 5 : 0; return;
        }
        fail("device attribute %u is not emulated", attribute);
    });
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    return call(Needs::initialization, [&] {
        require_device(device);
        driver.context_references++;
        *context = primary_context;
    });
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    return call(Needs::initialization, [&] {
        require_device(device);
        require(driver.context_references > 0, CUDA_ERROR_INVALID_CONTEXT);
        if (--driver.context_references == 0) driver.modules.live.clear();
    });
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    return call(Needs::initialization, [&] { *context = current_context; });
}

// Any value is taken, so that a test can pose as a host with a context of its own.
CUresult cuCtxSetCurrent(CUcontext context) {
    return call(Needs::initialization, [&] { current_context = context; });
}

// ---- Memory ----

CUresult cuMemGetInfo_v2(size_t *free, size_t *total) {
    return call(Needs::context, [&] {
        *total = settings().capacity;
        *free = *total - driver.device.bytes();
    });
}

CUresult cuMemAlloc_v2(CUdeviceptr *start, size_t size) {
    return call(Needs::context, [&] {
        require(size <= settings().capacity - driver.device.bytes(), CUDA_ERROR_OUT_OF_MEMORY);
        *start = allocate(driver.device, size);
    });
}

CUresult cuMemFree_v2(CUdeviceptr start) {
    return call(Needs::context, [&] { release(driver.device, start); });
}

CUresult cuMemHostAlloc(void **start, size_t size, unsigned) {
    return call(Needs::context, [&] { *start = allocate(driver.pinned, size); });
}

CUresult cuMemFreeHost(void *start) {
    return call(Needs::context, [&] { release(driver.pinned, start); });
}

CUresult cuMemsetD8Async(CUdeviceptr start, unsigned char value, size_t size, CUstream stream) {
    return call(Needs::context, [&] {
        require_on_device(start, size);
        driver.streams[stream].submit([=] { memset(start, value, size); });
    });
}

CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void *from, size_t size, CUstream handle) {
    return call(Needs::context, [&] {
        require_on_device(to, size);
        Stream &stream = driver.streams[handle];
        if (is_pinned(from, size) || stream.capture) {
            stream.submit(copy(to, from, size, driver.bytes_to_device));
        } else {
            stream.submit([=, staged = snapshot(from, size)] {
                copy(to, staged.data(), size, driver.bytes_to_device)();
            });
        }
    });
}

CUresult cuMemcpyDtoHAsync_v2(void *to, CUdeviceptr from, size_t size, CUstream handle) {
    return call(Needs::context, [&] {
        require_on_device(from, size);
        Stream &stream = driver.streams[handle];
        const bool asynchronous = is_pinned(to, size) || stream.capture;
        stream.submit(copy(to, from, size, driver.bytes_to_host));
        if (!asynchronous) stream.synchronize();
    });
}

// ---- Streams and events ----

CUresult cuStreamCreate(CUstream *stream, unsigned) {
    return call(Needs::context, [&] { *stream = driver.streams.add({}); });
}

CUresult cuStreamDestroy_v2(CUstream stream) {
    return call(Needs::context, [&] {
        driver.streams[stream].synchronize();
        driver.streams.remove(stream);
    });
}

CUresult cuStreamSynchronize(CUstream handle) {
    return call(Needs::context, [&] {
        Stream &stream = driver.streams[handle];
        if (stream.capture) invalidate(*stream.capture);
        require_no_capture();
        stream.synchronize();
    });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
    return call(Needs::context, [&] { uncaptured(stream).wait_for(driver.events[event]); });
}

CUresult cuEventCreate(CUevent *event, unsigned) {
    return call(Needs::context, [&] { *event = driver.events.add({}); });
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    return call(Needs::context, [&] { driver.events[event] = uncaptured(stream).record(); });
}

CUresult cuEventSynchronize(CUevent event) {
    return call(Needs::context, [&] {
        require_no_capture();
        driver.events[event].synchronize();
    });
}

CUresult cuEventDestroy_v2(CUevent event) {
    return call(Needs::context, [&] { driver.events.remove(event); });
}

// ---- Kernels ----

CUresult cuModuleLoadData(CUmodule *module, const void *ptx) {
    return call(Needs::context, [&] {
        require(!faulty(Fault::old_ptx) && !faulty(Fault::old_driver), CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
        require(!faulty(Fault::old_device), CUDA_ERROR_INVALID_PTX);
        *module = driver.modules.add(static_cast<const char *>(ptx));
    });
}

// What runs is the C++, but a kernel that the PTX lacks would not be found on a GPU.
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    return call(Needs::context, [&] {
        const std::string entry = std::string(".entry ") + name + "(";
        require(driver.modules[module].find(entry) != std::string::npos, CUDA_ERROR_NOT_FOUND);
        *function = find_kernel(name);
        if (!*function) fail("the PTX has a kernel %s, and the source built into this library has not", name);
    });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream handle, void **parameters, void **extra) {
    return call(Needs::context, [&] {
        driver.streams[handle].submit(checked_launch({function,
                                                      {grid_x, grid_y, grid_z},
                                                      {block_x, block_y, block_z},
                                                      shared_bytes,
                                                      parameters,
                                                      extra}));
    });
}

CUresult cuFuncSetAttribute(CUfunction function, int attribute, int value) {
    return call(Needs::context, [&] {
        if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES)
            fail("function attribute %d is not emulated", attribute);
        require(value <= most_shared_bytes, CUDA_ERROR_INVALID_VALUE);
        driver.shared_limits[function] = value;
    });
}

// ---- Graphs ----

CUresult cuThreadExchangeStreamCaptureMode(unsigned *mode) {
    return call(Needs::initialization, [&] { std::swap(*mode, capture_mode); });
}

CUresult cuStreamBeginCapture_v2(CUstream handle, unsigned mode) {
    return call(Needs::context, [&] {
        Stream &stream = driver.streams[handle];
        require(mode <= unsigned(Capture::Mode::relaxed), CUDA_ERROR_INVALID_VALUE);
        require(!stream.capture, CUDA_ERROR_ILLEGAL_STATE);
        stream.capture = Capture{Capture::Mode(mode)};
    });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph) {
    return call(Needs::context, [&] {
        Stream &stream = driver.streams[handle];
        require(stream.capture.has_value(), CUDA_ERROR_ILLEGAL_STATE);
        Capture capture = *std::exchange(stream.capture, std::nullopt);
        *graph = nullptr;
        require(capture.mode == Capture::Mode::relaxed || capture.thread == std::this_thread::get_id(),
                CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
        require(!capture.invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        *graph = driver.graphs.add(std::move(capture.graph));
    });
}

CUresult cuGraphCreate(CUgraph *graph, unsigned) {
    return call(Needs::context, [&] { *graph = driver.graphs.add({}); });
}

// A node's handle is its number, from 1.
CUresult cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph handle, const CUgraphNode *dependencies,
                                 size_t count, const CUDA_KERNEL_NODE_PARAMS *launch) {
    return call(Needs::context, [&] {
        Graph &graph = driver.graphs[handle];
        if (count > 1 || (count == 1 ? uintptr_t(dependencies[0]) : 0) != graph.size())
            fail("only graphs whose nodes follow one another are emulated");
        graph.push_back(checked_launch(*launch));
        *node = reinterpret_cast<CUgraphNode>(graph.size());
    });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, uint64_t) {
    return call(Needs::context, [&] { *executable = driver.executables.add(driver.graphs[graph]); });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    return call(Needs::context, [&] {
        for (const Work &work : driver.executables[executable]) uncaptured(stream).submit(work);
        driver.graph_launches++;
    });
}

CUresult cuGraphDestroy(CUgraph graph) {
    return call(Needs::context, [&] { driver.graphs.remove(graph); });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    return call(Needs::context, [&] { driver.executables.remove(executable); });
}

// ---- For tests ----

uint64_t stand_in_count(const char *what) {
    const std::lock_guard guard(driver.lock);
    const std::string_view name = what;
    if (name == "launches") return driver.launches;
    if (name == "graph_launches") return driver.graph_launches;
    if (name == "bytes_to_device") return driver.bytes_to_device;
    if (name == "bytes_to_host") return driver.bytes_to_host;
    if (name == "live_allocations") return driver.device.allocations() + driver.pinned.allocations();
    fail("nothing is counted under '%s'", what);
}
