//! A system thread, which is joined when it is dropped.

pub(super) use system::Thread;

/// The standard library's default, and its setting for another.
fn stack_bytes() -> usize {
    std::env::var("RUST_MIN_STACK").ok().and_then(|bytes| bytes.parse().ok()).unwrap_or(2 << 20)
}

/// `std::thread` would give the host's thread a destructor in this library, and take a key that it never returns.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "pthreads have a C interface")]
mod system {
    use std::ffi::c_void;
    use std::mem::MaybeUninit;
    use std::ptr::null_mut;

    use crate::memory;

    /// Faults and profiling concern the thread that they hit. Every other signal is meant for the host's threads.
    const OWN_SIGNALS: [i32; 7] =
        [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP, libc::SIGSYS, libc::SIGPROF];

    pub struct Thread(libc::pthread_t);

    // SAFETY: any thread may join another. Some C libraries make the name a pointer.
    unsafe impl Send for Thread {}
    // SAFETY: a shared reference can do nothing.
    unsafe impl Sync for Thread {}

    impl Thread {
        pub fn start<F: FnOnce() + Send + 'static>(body: F) -> Option<Self> {
            extern "C" fn run<F: FnOnce()>(body: *mut c_void) -> *mut c_void {
                // SAFETY: the name is shorter than 16 bytes, and `start` handed over this box.
                unsafe {
                    libc::pthread_setname_np(libc::pthread_self(), c"blockspn".as_ptr());
                    Box::from_raw(body.cast::<F>())();
                }
                null_mut()
            }

            let stack = super::stack_bytes();
            memory::ensure_room(stack, "a thread").ok()?;
            let body = Box::into_raw(Box::new(body));
            let (mut thread, mut attributes) = (MaybeUninit::uninit(), MaybeUninit::uninit());
            let (mut blocked, mut hosts) = (MaybeUninit::uninit(), MaybeUninit::uninit());
            // SAFETY: each value is written before it is read, and the box is the thread's only if it starts.
            unsafe {
                libc::sigfillset(blocked.as_mut_ptr());
                for signal in OWN_SIGNALS {
                    libc::sigdelset(blocked.as_mut_ptr(), signal);
                }
                libc::pthread_attr_init(attributes.as_mut_ptr());
                libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), stack);
                // A thread is born with its parent's mask.
                libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), hosts.as_mut_ptr());
                let code =
                    libc::pthread_create(thread.as_mut_ptr(), attributes.as_ptr(), run::<F>, body.cast());
                libc::pthread_sigmask(libc::SIG_SETMASK, hosts.as_ptr(), null_mut());
                libc::pthread_attr_destroy(attributes.as_mut_ptr());
                if code != 0 {
                    drop(Box::from_raw(body));
                    return None;
                }
                Some(Self(thread.assume_init()))
            }
        }
    }

    impl Drop for Thread {
        fn drop(&mut self) {
            // SAFETY: the thread was started, and is joined only here.
            unsafe { libc::pthread_join(self.0, null_mut()) };
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub struct Thread(Option<std::thread::JoinHandle<()>>);

    impl Thread {
        pub fn start(body: impl FnOnce() + Send + 'static) -> Option<Self> {
            let builder =
                std::thread::Builder::new().name("blockspn".into()).stack_size(super::stack_bytes());
            builder.spawn(body).ok().map(|handle| Self(Some(handle)))
        }
    }

    impl Drop for Thread {
        fn drop(&mut self) {
            drop(self.0.take().map(std::thread::JoinHandle::join));
        }
    }
}
