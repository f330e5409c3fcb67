// Streams that put work off for as long as CUDA allows, so that a missing wait gives a wrong result.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

namespace stand_in {

using Work = std::function<void()>;
using Graph = std::vector<Work>;

class Stream;

// A point in a stream. One that was never recorded has no stream, and has already happened.
struct Event {
    std::shared_ptr<Stream> stream;
    uint64_t position = 0;

    void synchronize() const;
};

struct Capture {
    enum class Mode { global, thread_local_, relaxed };

    Mode mode;
    std::thread::id thread = std::this_thread::get_id();
    Graph graph = {};
    bool invalidated = false;

    // Whether the calling thread may not allocate, free or wait for the device while this lasts.
    bool restricts_caller() const {
        return mode == Mode::global || (mode == Mode::thread_local_ && thread == std::this_thread::get_id());
    }
};

class Stream : public std::enable_shared_from_this<Stream> {
  public:
    // While this is set, submitted work goes into its graph.
    std::optional<Capture> capture;

    void submit(Work work);
    void wait_for(const Event &event);
    Event record() { return {shared_from_this(), submitted()}; }
    void synchronize() { run_until(submitted()); }
    void run_until(uint64_t position);

  private:
    struct Wait {
        uint64_t position; // Of the first work that it holds back.
        Event event;
    };

    uint64_t submitted() const { return completed + pending.size(); }
    void finish_waits_before(uint64_t position);

    uint64_t completed = 0;
    std::deque<Work> pending;
    std::deque<Wait> waits;
};

} // namespace stand_in
