#include "stream.h"

#include "settings.h"

namespace stand_in {

void Event::synchronize() const {
    if (stream) stream->run_until(position);
}

void Stream::submit(Work work) {
    if (capture) {
        capture->graph.push_back(std::move(work));
    } else {
        pending.push_back(std::move(work));
    }
}

void Stream::wait_for(const Event &event) {
    waits.push_back({submitted(), event});
    submit([] {}); // Gives the wait a position, which a later event or synchronisation then covers.
}

void Stream::run_until(uint64_t position) {
    // Awaited streams run as late as they can, which exposes a read before the write it needs. In
    // reverse order they run as early as they can, which exposes a buffer overwritten while in use.
    if (settings().reverse) finish_waits_before(position);
    while (completed < position) {
        finish_waits_before(completed + 1);
        pending.front()();
        pending.pop_front();
        completed++;
    }
}

void Stream::finish_waits_before(uint64_t position) {
    while (!waits.empty() && waits.front().position < position) {
        const Event event = std::move(waits.front().event);
        waits.pop_front();
        event.synchronize();
    }
}

} // namespace stand_in
