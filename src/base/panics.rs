//! Keeps a bug's message off the standard error of a host that calls the C API, which gets it as an error.

use std::cell::Cell;
use std::panic::{self, PanicHookInfo};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

type Hook = Box<dyn Fn(&PanicHookInfo) + Send + Sync>;

/// A Rust host that links the library shares its hook, and is still told of every panic of its own.
static HOSTS_HOOK: OnceLock<Hook> = OnceLock::new();
/// Not a `Once`, for which a forked child could wait for ever.
static IS_HOOKED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static IS_QUIET: Cell<bool> = const { Cell::new(false) };
}

/// Makes [`quietly`] take effect. It allocates nothing, so nothing leaks if the library is unloaded.
pub(crate) fn install_hook() {
    if IS_HOOKED.load(Ordering::Relaxed)
        || std::thread::panicking()
        || IS_HOOKED.swap(true, Ordering::Relaxed)
    {
        return;
    }
    HOSTS_HOOK.get_or_init(panic::take_hook);
    panic::set_hook(Box::new(|info| {
        if let Some(hook) = HOSTS_HOOK.get().filter(|_| !IS_QUIET.get()) {
            hook(info);
        }
    }));
}

/// Runs code that catches its own panics and passes them on.
pub(crate) fn quietly<T>(body: impl FnOnce() -> T) -> T {
    let before = IS_QUIET.replace(true);
    let result = body();
    IS_QUIET.set(before);
    result
}
