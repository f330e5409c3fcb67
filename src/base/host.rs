//! What the library asks of the process that it lives in.

#![cfg_attr(target_os = "linux", expect(unsafe_code, reason = "the standard library has neither call"))]

/// Makes `dlclose` leave this library in memory. Thread pools, temporary files and GPUs all keep state for the life
/// of the process or of a thread: each new load would leak a copy, and a thread's destructor would outlive its code.
pub(crate) fn stay_loaded() {
    #[cfg(target_os = "linux")]
    {
        use std::sync::atomic::{AtomicBool, Ordering};
        static IS_PINNED: AtomicBool = AtomicBool::new(false);
        if IS_PINNED.swap(true, Ordering::Relaxed) {
            return;
        }
        let mut own = std::mem::MaybeUninit::uninit();
        // SAFETY: `dladdr` fills `own` if it succeeds, and with these flags `dlopen` loads nothing.
        unsafe {
            if libc::dladdr(IS_PINNED.as_ptr().cast(), own.as_mut_ptr()) != 0 {
                let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
                if libc::dlopen(own.assume_init().dli_fname, flags).is_null() {
                    // This is part of the program itself. The host must not find the message.
                    libc::dlerror();
                }
            }
        }
    }
}

/// Runs code that starts threads. They start with the signals that are meant for the host's threads blocked.
#[cfg(target_os = "linux")]
pub(crate) fn without_signals<T>(start: impl FnOnce() -> T) -> T {
    use libc::{SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGSYS, SIGTRAP};
    let [mut blocked, mut hosts] = [std::mem::MaybeUninit::uninit(); 2];
    // SAFETY: each set is written before it is read.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        // Faults and profiling concern the thread that they hit.
        for signal in [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGPROF] {
            libc::sigdelset(blocked.as_mut_ptr(), signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), hosts.as_mut_ptr());
    }
    let started = start();
    // SAFETY: the call above wrote this set.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, hosts.as_ptr(), std::ptr::null_mut()) };
    started
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn without_signals<T>(start: impl FnOnce() -> T) -> T {
    start()
}
