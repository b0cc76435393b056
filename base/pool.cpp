#include "base/pool.hpp"

#include <pthread.h>

namespace waypost {

void name_this_thread(const std::string& name) {
    pthread_setname_np(pthread_self(), name.c_str());
}

Pool::Pool(const std::string& name, std::size_t threads) {
    for (std::size_t i = 0; i < threads; ++i) {
        threads_.emplace_back([this, name](const std::stop_token& stop) {
            name_this_thread(name);
            work(stop);
        });
    }
}

void Pool::post(Task task) {
    {
        const std::lock_guard lock(mutex_);
        tasks_.push_back(std::move(task));
    }
    posted_.notify_one();
}

void Pool::work(const std::stop_token& stop) {
    for (;;) {
        std::unique_lock lock(mutex_);
        if (!posted_.wait(lock, stop, [&] { return !tasks_.empty(); })) return;
        const Task task = std::move(tasks_.front());
        tasks_.pop_front();
        lock.unlock();
        task();
    }
}

}  // namespace waypost
